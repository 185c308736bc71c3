# Docker Hub through a mirror that needs a password. Fetch mode keeps the password out of the userdata.
# Fetch needs IAM permissions for the controller and for the nodes' role: see docs/iam.md.
apiVersion: v1
kind: Secret
metadata:
  name: mirror-login
type: kubernetes.io/basic-auth
stringData:
  username: puller
  password: change-me
---
apiVersion: nodeadm.bootstrap.cluster.x-k8s.io/v1beta2
kind: NodeadmConfigTemplate
metadata:
  name: mirrored
spec:
  template:
    spec:
      secretsManager:
        mode: Fetch
      containerd:
        registries:
          - host: docker.io
            mirrors:
              - url: https://registry.example.com/v2/docker-hub
                auth:
                  secret: {name: mirror-login}
