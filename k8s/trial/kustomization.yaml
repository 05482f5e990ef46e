# With one Kafka and one Redis of its own, and synthetic traffic. They keep nothing, and it needs no KEDA.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: pagetrail
resources: [../base, servers.yaml, traffic.yaml]
images:
  - name: pagetrail
    newName: pagetrail # With the registry that you pushed the image to.
    newTag: 0.1.0
replicas:
  - {name: pagetrail-api, count: 1}
