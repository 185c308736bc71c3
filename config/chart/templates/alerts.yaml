{{- if .Values.alerts.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: nodeadm-controller
  namespace: {{ quote .Release.Namespace }}
  {{- with .Values.alerts.labels }}
  labels:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: nodeadm-controller
  podMetricsEndpoints:
    - port: metrics
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: nodeadm-controller
  namespace: {{ quote .Release.Namespace }}
  {{- with .Values.alerts.labels }}
  labels:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- (include "nodeadm.objects" (list . "alerts") | fromJsonArray | first).spec | toYaml | nindent 2 }}
{{- end }}
