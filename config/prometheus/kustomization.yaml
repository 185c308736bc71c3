# The default install, with the alerts. To add them to an overlay of your own, list `component` there instead.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../default
components:
  - component
