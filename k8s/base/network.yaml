# The pods reach only DNS, Kafka and Redis, by their usual ports. Only Prometheus reaches them, apart from the API.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: pagetrail
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: pagetrail}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
      ports: [{port: metrics}]
  egress:
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53}
        - {port: 6379, endPort: 6380}
        - {port: 26379}
        - {port: 9092, endPort: 9096}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: pagetrail-api
spec:
  podSelector:
    matchLabels: {app: pagetrail-api}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: http}]
