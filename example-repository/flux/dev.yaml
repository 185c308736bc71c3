apiVersion: v1
kind: Namespace
metadata:
  name: dev
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: dev
  namespace: flux-system
spec:
  interval: 10m
  path: ./clusters/dev
  prune: true
  sourceRef: {kind: GitRepository, name: flux-system}
  targetNamespace: dev
  postBuild:
    substitute:
      CLUSTER: dev
      KUBERNETES_VERSION: v1.33.0
