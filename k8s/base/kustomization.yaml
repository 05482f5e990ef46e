apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [namespace.yaml, worker.yaml, api.yaml, batch.yaml, budgets.yaml, network.yaml]
patches:
  - path: every-pod.yaml
    target: {kind: Deployment}
configMapGenerator:
  - name: pagetrail
    literals:
      - PAGETRAIL_KAFKA_BROKERS=kafka:9092
      - PAGETRAIL_REDIS_URL=redis://redis:6379
      - PAGETRAIL_SITE=pagetrail
      - PAGETRAIL_TOPIC=page-hits
      - PAGETRAIL_BATCH_IN_WORKERS=false
      - PAGETRAIL_METRICS_HOST=0.0.0.0
      - PAGETRAIL_METRICS_PORT=9100
      - PAGETRAIL_LOG_JSON=true
