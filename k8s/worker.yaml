apiVersion: apps/v1
kind: Deployment
metadata:
  name: pagetrail-worker
spec:
  replicas: 2
  selector:
    matchLabels: {app: pagetrail-worker}
  template:
    metadata:
      labels: {app: pagetrail-worker}
    spec:
      # A service named pagetrail would add PAGETRAIL_* variables, which would be refused as unknown settings.
      enableServiceLinks: false
      containers:
        - name: worker
          image: pagetrail
          args: [worker, --health-host, 0.0.0.0, --health-port, "6066"]
          envFrom:
            - configMapRef: {name: pagetrail}
          resources:
            requests: {cpu: 500m, memory: 512Mi}
          livenessProbe:
            httpGet: {path: /, port: 6066}
            initialDelaySeconds: 20
            timeoutSeconds: 5
