apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: nodeadm-controller
  namespace: nodeadm-system
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: nodeadm-controller
  podMetricsEndpoints:
    - port: metrics
