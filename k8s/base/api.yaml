apiVersion: apps/v1
kind: Deployment
metadata:
  name: pagetrail-api
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app: pagetrail-api}
  template:
    metadata:
      labels: {app: pagetrail-api}
    spec:
      containers:
        - name: pagetrail
          args: [serve, --host, 0.0.0.0, --port, "8080"]
          env:
            - name: PAGETRAIL_API_TOKEN
              valueFrom:
                secretKeyRef: {name: pagetrail-tokens, key: api}
            - name: PAGETRAIL_ADMIN_TOKEN
              valueFrom:
                secretKeyRef: {name: pagetrail-tokens, key: admin}
          ports:
            - {name: http, containerPort: 8080}
          lifecycle:
            preStop: # Until the service sends no more requests here.
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: 500m, memory: 768Mi}
            limits: {memory: 1536Mi}
---
apiVersion: v1
kind: Service
metadata:
  name: pagetrail-api
spec:
  selector: {app: pagetrail-api}
  ports:
    - {name: http, port: 8080, targetPort: http}
