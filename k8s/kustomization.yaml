# For your own Kafka and Redis, with workers that KEDA scales. docs/deploying.md says which secrets it needs.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: pagetrail
resources: [base, autoscaling.yaml]
images:
  - name: pagetrail
    newName: pagetrail # With the registry that you pushed the image to.
    newTag: 0.1.0
configMapGenerator:
  - name: pagetrail
    behavior: merge
    literals:
      # KEDA reads this too, from its own namespace, so give the whole name.
      - PAGETRAIL_KAFKA_BROKERS=kafka.pagetrail.svc:9092
      - PAGETRAIL_REDIS_URL=redis://redis:6379
