apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: ${CLUSTER}
spec:
  clusterNetwork:
    services:
      cidrBlocks: [172.20.0.0/16]
  topology:
    classRef:
      name: standard
      namespace: classes
    version: ${KUBERNETES_VERSION}
    variables:
      - name: region
        value: us-west-2
    workers:
      machineDeployments:
        - class: workers
          name: workers
          replicas: 2
