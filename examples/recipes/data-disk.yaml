# Nodes that keep containerd's images and containers on a second EBS volume.
apiVersion: nodeadm.bootstrap.cluster.x-k8s.io/v1beta2
kind: NodeadmConfigTemplate
metadata:
  name: data-disk
spec:
  template:
    spec:
      preNodeadmCommands:
        - udevadm settle
        - mkfs.xfs -L containerd /dev/xvdb
        # The AMI keeps the pause image in this folder, and no pod starts without it.
        - mount /dev/xvdb /mnt
        - cp -a /var/lib/containerd/. /mnt/
        - umount /mnt
        - echo 'LABEL=containerd /var/lib/containerd xfs defaults,noatime 0 0' >> /etc/fstab
        - mount /var/lib/containerd
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSMachineTemplate
metadata:
  name: data-disk
spec:
  template:
    spec:
      ami:
        eksLookupType: AmazonLinux2023
      cloudInit:
        insecureSkipSecretsManager: true
      iamInstanceProfile: nodes.cluster-api-provider-aws.sigs.k8s.io
      instanceType: m7i.large
      nonRootVolumes:
        - {deviceName: /dev/xvdb, size: 200, type: gp3, encrypted: true}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: data-disk
spec:
  clusterName: demo
  replicas: 2
  template:
    spec:
      clusterName: demo
      version: v1.36.0
      bootstrap:
        configRef:
          apiGroup: nodeadm.bootstrap.cluster.x-k8s.io
          kind: NodeadmConfigTemplate
          name: data-disk
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: AWSMachineTemplate
        name: data-disk
