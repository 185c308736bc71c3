apiVersion: v1
kind: Namespace
metadata:
  name: edge
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: edge
  namespace: flux-system
spec:
  interval: 10m
  path: ./clusters/edge
  prune: true
  sourceRef: {kind: GitRepository, name: flux-system}
  dependsOn: [{name: classes}]
  targetNamespace: edge
  postBuild:
    substitute:
      CLUSTER: edge
      KUBERNETES_VERSION: v1.33.0
