apiVersion: v1
kind: Namespace
metadata:
  name: prod
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: prod
  namespace: flux-system
spec:
  interval: 10m
  path: ./clusters/prod
  prune: true
  sourceRef: {kind: GitRepository, name: flux-system}
  decryption:
    provider: sops
    secretRef: {name: sops-age}
  targetNamespace: prod
  postBuild:
    substitute:
      CLUSTER: prod
      KUBERNETES_VERSION: v1.33.0
      MAX_PODS: "25"
