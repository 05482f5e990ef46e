# Runs the jobs that workers trigger. Those never run one themselves.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: pagetrail-batch
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: pagetrail-batch}
  template:
    metadata:
      labels: {app: pagetrail-batch}
    spec:
      containers:
        - name: pagetrail
          args: [batch, --watch]
          resources:
            requests: {cpu: 500m, memory: 2Gi}
            limits: {memory: 4Gi}
