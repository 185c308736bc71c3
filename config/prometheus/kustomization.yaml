# Needs the Prometheus operator's CRDs.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../default
  - monitor.yaml
  - alerts.yaml
