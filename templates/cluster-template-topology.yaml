apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: ${CLUSTER_NAME}
spec:
  clusterNetwork:
    services:
      cidrBlocks: ["${SERVICE_CIDR:=172.20.0.0/16}"]
  topology:
    classRef:
      name: eks-nodeadm
    version: ${KUBERNETES_VERSION}
    variables:
      - name: region
        value: ${AWS_REGION}
    workers:
      machineDeployments:
        - class: workers
          name: workers
          replicas: ${WORKER_MACHINE_COUNT}
