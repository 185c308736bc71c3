apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../crds
  - ../rbac
  - ../manager
labels:
  - pairs:
      app.kubernetes.io/name: nodeadm-controller
      cluster.x-k8s.io/provider: bootstrap-nodeadm
