apiVersion: v1
kind: Namespace
metadata:
  name: nodeadm-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
