apiVersion: v1
kind: ServiceAccount
{{ include "nodeadm.metadata" (list "nodeadm-controller" .Release.Namespace) }}
  {{- $annotations := deepCopy (.Values.serviceAccountAnnotations | default dict) }}
  {{- with .Values.roleARN }}
  {{- $_ := set $annotations "eks.amazonaws.com/role-arn" . }}
  {{- end }}
  {{- with $annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "nodeadm.metadata" (list (print .Release.Namespace "-cluster-api") "") }}
    cluster.x-k8s.io/aggregate-to-manager: "true"
rules:
  {{- include "nodeadm.rules" (list . "cluster-api") | fromJsonArray | toYaml | nindent 2 }}

{{- $election := include "nodeadm.rules" (list . "leader-election") | fromJsonArray }}
{{ include "nodeadm.grant" (list . "nodeadm-leader-election" .Release.Namespace $election) }}

{{- $name := print .Release.Namespace "-controller" }}
{{- $rules := include "nodeadm.rules" (list . "controller") | fromJsonArray }}
{{ include "nodeadm.grant" (list . $name (.Values.watchNamespace | default "") $rules) }}

{{- if .Values.watchNamespace }}
{{- $outside := include "nodeadm.rules" (list . "cluster-wide") | replace "WATCHED" .Values.watchNamespace | fromJsonArray }}
{{ include "nodeadm.grant" (list . $name "" $outside) }}

{{- with .Values.staticIdentitySecrets }}
{{- $rule := dict "apiGroups" (list "") "resources" (list "secrets") "resourceNames" . "verbs" (list "get") }}
{{- $namespace := index $.Values.flags "capa-namespace" | default "capa-system" }}
{{ include "nodeadm.grant" (list $ (print $.Release.Namespace "-static-identities") $namespace (list $rule)) }}
{{- end }}
{{- end }}
