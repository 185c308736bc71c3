apiVersion: nodeadm.bootstrap.cluster.x-k8s.io/v1beta2
kind: NodeadmConfigTemplate
metadata:
  name: ${CLUSTER}-workers
spec:
  template:
    spec:
      kubelet:
        config:
          maxPods: ${MAX_PODS:=29}
        labels:
          team: platform
      trustedCAs:
        - contentFrom:
            configMap: {name: corporate-ca, key: ca.crt}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSMachineTemplate
metadata:
  name: ${CLUSTER}-workers-1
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
  name: ${CLUSTER}-workers
spec:
  clusterName: ${CLUSTER}
  replicas: 3
  template:
    spec:
      clusterName: ${CLUSTER}
      version: ${KUBERNETES_VERSION}
      bootstrap:
        configRef:
          apiGroup: nodeadm.bootstrap.cluster.x-k8s.io
          kind: NodeadmConfigTemplate
          name: ${CLUSTER}-workers
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: AWSMachineTemplate
        name: ${CLUSTER}-workers-1
