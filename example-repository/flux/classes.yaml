apiVersion: v1
kind: Namespace
metadata:
  name: classes
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: classes
  namespace: flux-system
spec:
  interval: 10m
  path: ./classes
  prune: true
  sourceRef: {kind: GitRepository, name: flux-system}
  targetNamespace: classes
