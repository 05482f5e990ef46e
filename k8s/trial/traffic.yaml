apiVersion: apps/v1
kind: Deployment
metadata:
  name: pagetrail-traffic
spec:
  selector:
    matchLabels: {app: pagetrail-traffic}
  template:
    metadata:
      labels: {app: pagetrail-traffic, app.kubernetes.io/name: pagetrail}
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: pagetrail
          image: pagetrail
          args: [publish, --synthetic]
          envFrom:
            - configMapRef: {name: pagetrail}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
