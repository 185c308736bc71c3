# An EKS cluster and a managed node group of three Amazon Linux 2023 workers. CAPA needs EXP_MACHINE_POOL=true.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: managed
spec:
  clusterNetwork:
    services:
      cidrBlocks: [172.20.0.0/16]
  controlPlaneRef:
    apiGroup: controlplane.cluster.x-k8s.io
    kind: AWSManagedControlPlane
    name: managed
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: AWSManagedCluster
    name: managed
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSManagedCluster
metadata:
  name: managed
spec: {}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: AWSManagedControlPlane
metadata:
  name: managed
spec:
  region: us-west-2
  sshKeyName: ""
  version: v1.36.0
---
# CAPA gives the nodes the role eks-nodegroup.cluster-api-provider-aws.sigs.k8s.io. clusterawsadm makes it only if its
# config sets eks.managedMachinePool.disable to false, as in docs/first-cluster.md.
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSManagedMachinePool
metadata:
  name: managed-workers
spec:
  # EKS takes no other type beside a launch template that names an image.
  amiType: CUSTOM
  scaling:
    minSize: 1
    maxSize: 10
  # Userdata reaches the nodes only through a launch template, and CAPA lets none be added later.
  awsLaunchTemplate:
    ami:
      # Each new EKS image replaces every node. Give `id` instead to choose when.
      eksLookupType: AmazonLinux2023
    instanceType: m7i.large
---
# An edit of this spec replaces every node.
apiVersion: nodeadm.bootstrap.cluster.x-k8s.io/v1beta2
kind: NodeadmConfig
metadata:
  name: managed-workers
spec:
  kubelet:
    config:
      evictionHard:
        memory.available: 500Mi
    flags: [--node-labels=team=data]
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachinePool
metadata:
  name: managed-workers
spec:
  clusterName: managed
  replicas: 3
  template:
    spec:
      clusterName: managed
      version: v1.36.0
      bootstrap:
        configRef:
          apiGroup: nodeadm.bootstrap.cluster.x-k8s.io
          kind: NodeadmConfig
          name: managed-workers
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: AWSManagedMachinePool
        name: managed-workers
