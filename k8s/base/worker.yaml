# It has no replicas, so that applying this does not undo what KEDA has set.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: pagetrail-worker
spec:
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app: pagetrail-worker}
  template:
    metadata:
      labels: {app: pagetrail-worker}
    spec:
      containers:
        - name: pagetrail
          args: [worker]
          resources:
            requests: {cpu: "1", memory: 768Mi}
            limits: {memory: 1536Mi}
