apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: ${CLUSTER}-batch
spec:
  interval: 10m
  chart:
    spec:
      chart: ./charts/node-group
      reconcileStrategy: Revision
      sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}
  values:
    cluster: ${CLUSTER}
    version: ${KUBERNETES_VERSION}
    kubeletConfig:
      podPidsLimit: 4096
