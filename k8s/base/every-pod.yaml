# What the three deployments share.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: every
spec:
  template:
    metadata:
      labels: {app.kubernetes.io/name: pagetrail}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9100"}
    spec:
      # A service named pagetrail-api would add PAGETRAIL_* variables, which would be refused as unknown settings.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 15
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - {name: tmp, emptyDir: {}} # A restore copies its whole backup here.
      containers:
        - name: pagetrail
          image: pagetrail
          envFrom:
            - configMapRef: {name: pagetrail}
            - secretRef: {name: pagetrail}
          ports:
            - {name: metrics, containerPort: 9100}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
