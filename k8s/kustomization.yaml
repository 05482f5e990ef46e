apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - worker.yaml
  - batch.yaml
images:
  - name: pagetrail
    newName: pagetrail # the registry that you pushed the image to
    newTag: 0.1.0
configMapGenerator:
  - name: pagetrail
    literals:
      - PAGETRAIL_KAFKA_BROKERS=kafka:9092
      - PAGETRAIL_REDIS_URL=redis://redis:6379
