apiVersion: nodeadm.bootstrap.cluster.x-k8s.io/v1beta2
kind: NodeadmConfigTemplate
metadata:
  name: any
spec:
  template:
    spec:
      updatePolicy: Replace
      files:
        - path: /etc/agent/token
          permissions: "0600"
          contentFrom:
            secret: {name: sops-token, key: token}
      # Fetch keeps the token out of the userdata.
      secretsManager:
        mode: Fetch
