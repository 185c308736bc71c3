# Nodes that get a token which External Secrets Operator reads from your secret store.
# Fetch keeps it out of the userdata. The controller and the nodes' role need the permissions in docs/iam.md.
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata:
  name: external-token
spec:
  refreshInterval: 1h
  secretStoreRef: {kind: ClusterSecretStore, name: company}
  target: {name: external-token}
  data:
    - secretKey: token
      remoteRef: {key: nodes/agent-token}
---
apiVersion: nodeadm.bootstrap.cluster.x-k8s.io/v1beta2
kind: NodeadmConfigTemplate
metadata:
  name: external
spec:
  template:
    spec:
      files:
        - path: /etc/agent/token
          contentFrom:
            secret: {name: external-token, key: token}
      secretsManager:
        mode: Fetch
      updatePolicy: Replace
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSMachineTemplate
metadata:
  name: external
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
  name: external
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
          name: external
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: AWSMachineTemplate
        name: external
