# Runs the jobs that workers trigger, so that they need not run inside a worker's pod.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: pagetrail-batch
spec:
  replicas: 1
  selector:
    matchLabels: {app: pagetrail-batch}
  template:
    metadata:
      labels: {app: pagetrail-batch}
    spec:
      enableServiceLinks: false
      containers:
        - name: batch
          image: pagetrail
          args: [batch, --watch]
          envFrom:
            - configMapRef: {name: pagetrail}
          resources:
            requests: {cpu: 500m, memory: 1Gi}
