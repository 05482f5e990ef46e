# docs/runbook.md says where these numbers come from.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: pagetrail-worker
spec:
  scaleTargetRef: {name: pagetrail-worker}
  minReplicaCount: 1 # Workers also write lists, expire hits and trigger the batch job.
  maxReplicaCount: 3 # For each shard of Redis, up to the number of partitions.
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown: # Each change makes the workers share the partitions anew.
          stabilizationWindowSeconds: 600
          policies: [{type: Pods, value: 1, periodSeconds: 300}]
  triggers:
    - type: kafka
      metadata:
        bootstrapServersFromEnv: PAGETRAIL_KAFKA_BROKERS
        consumerGroupFromEnv: PAGETRAIL_SITE
        topicFromEnv: PAGETRAIL_TOPIC
        lagThreshold: "200000"
        offsetResetPolicy: earliest
