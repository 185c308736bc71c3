{{- if .Values.webhook.enabled }}
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "nodeadm.metadata" (list "nodeadm-webhook" .Release.Namespace) }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "nodeadm.metadata" (list "nodeadm-webhook" .Release.Namespace) }}
spec:
  commonName: nodeadm-webhook
  dnsNames:
    - nodeadm-webhook.{{ .Release.Namespace }}.svc
  issuerRef:
    kind: Issuer
    name: nodeadm-webhook
  secretName: nodeadm-webhook-certificate
---
apiVersion: v1
kind: Service
{{ include "nodeadm.metadata" (list "nodeadm-webhook" .Release.Namespace) }}
spec:
  selector:
    app.kubernetes.io/name: nodeadm-controller
  ports:
    - name: webhook
      port: 443
      targetPort: webhook
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
{{ include "nodeadm.metadata" (list (print .Release.Namespace "-webhook") "") }}
  annotations:
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/nodeadm-webhook
webhooks:
  {{- range $hook := (include "nodeadm.objects" (list . "webhook") | fromJsonArray | first).webhooks }}
  {{- $_ := set $hook.clientConfig.service "namespace" $.Release.Namespace }}
  {{- with $.Values.watchNamespace }}
  {{- $_ := set $hook "namespaceSelector" (dict "matchLabels" (dict "kubernetes.io/metadata.name" .)) }}
  {{- end }}
  {{- list $hook | toYaml | nindent 2 }}
  {{- end }}
{{- end }}
