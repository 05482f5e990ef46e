apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: pagetrail-worker
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app: pagetrail-worker}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: pagetrail-api
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app: pagetrail-api}
