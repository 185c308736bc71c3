# An EKS cluster and three Amazon Linux 2023 workers, whose userdata is mirrored to Secrets Manager.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: demo
spec:
  clusterNetwork:
    services:
      cidrBlocks: [10.96.0.0/12]
  controlPlaneRef:
    apiGroup: controlplane.cluster.x-k8s.io
    kind: AWSManagedControlPlane
    name: demo
  infrastructureRef:
    apiGroup: controlplane.cluster.x-k8s.io
    kind: AWSManagedControlPlane
    name: demo
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: AWSManagedControlPlane
metadata:
  name: demo
spec:
  region: us-west-2
  # Without this, CAPA asks for a key pair named `default`.
  sshKeyName: ""
  version: v1.36.0
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSMachineTemplate
metadata:
  name: workers
spec:
  template:
    spec:
      ami:
        eksLookupType: AmazonLinux2023
      cloudInit:
        # CAPA's own Secrets Manager stub would hide the NodeConfig from nodeadm.
        insecureSkipSecretsManager: true
      iamInstanceProfile: nodes.cluster-api-provider-aws.sigs.k8s.io
      instanceType: m7i.large
---
apiVersion: nodeadm.bootstrap.cluster.x-k8s.io/v1beta2
kind: NodeadmConfigTemplate
metadata:
  name: workers
spec:
  template:
    spec:
      kubelet:
        config:
          evictionHard:
            memory.available: 500Mi
        flags: [--node-labels=team=data]
      containerd:
        config: |
          [plugins."io.containerd.grpc.v1.cri".containerd]
          discard_unpacked_layers = false
          [plugins."io.containerd.grpc.v1.cri".registry]
          config_path = "/etc/containerd/certs.d"
      files:
        - path: /etc/motd
          content: |
            Zugriff nur für Befugte
      preNodeadmCommands:
        # The SSM agent may hold the lock of the package database at first boot, so keep trying.
        - timeout 300 sh -c 'until dnf install -y nfs-utils; do sleep 5; done'
      secretsManager:
        mode: Mirror
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: workers
spec:
  clusterName: demo
  replicas: 3
  selector:
    matchLabels:
      group: workers
  template:
    metadata:
      labels:
        group: workers
    spec:
      clusterName: demo
      version: v1.36.0
      bootstrap:
        configRef:
          apiGroup: nodeadm.bootstrap.cluster.x-k8s.io
          kind: NodeadmConfigTemplate
          name: workers
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: AWSMachineTemplate
        name: workers
