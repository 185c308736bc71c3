# Adds a PodMonitor and the alerts. Needs the Prometheus operator's CRDs.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - monitor.yaml
  - alerts.yaml
