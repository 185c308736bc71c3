# Nodes that take no pod until Cluster API has copied the Machine's labels to them.
apiVersion: nodeadm.bootstrap.cluster.x-k8s.io/v1beta2
kind: NodeadmConfigTemplate
metadata:
  name: ingress
spec:
  template:
    spec:
      kubelet:
        taints:
          - {key: node.cluster.x-k8s.io/uninitialized, effect: NoSchedule}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSMachineTemplate
metadata:
  name: ingress
spec:
  template:
    spec:
      ami:
        eksLookupType: AmazonLinux2023
      cloudInit:
        insecureSkipSecretsManager: true
      iamInstanceProfile: nodes.cluster-api-provider-aws.sigs.k8s.io
      instanceType: m7i.large
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: ingress
spec:
  clusterName: demo
  replicas: 2
  template:
    metadata:
      labels:
        # Kubelet may not give itself this label, so Cluster API sets it after the Node has registered.
        node-role.kubernetes.io/ingress: ""
    spec:
      clusterName: demo
      version: v1.36.0
      bootstrap:
        configRef:
          apiGroup: nodeadm.bootstrap.cluster.x-k8s.io
          kind: NodeadmConfigTemplate
          name: ingress
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: AWSMachineTemplate
        name: ingress
