{{- define "nodeadm.labels" -}}
app.kubernetes.io/name: nodeadm-controller
cluster.x-k8s.io/provider: bootstrap-nodeadm
{{- end }}

{{/* The metadata of an object. Takes its name and its namespace, which is empty for a cluster-scoped one. */}}
{{- define "nodeadm.metadata" -}}
metadata:
  name: {{ index . 0 | quote }}
  {{- with index . 1 }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "nodeadm.labels" . | nindent 4 }}
{{- end }}

{{/*
The objects of a file in files/, as a JSON list. Takes the root and the file's name.
Those files are links to the kustomize folders' own, so that a CRD, rule or alert is written only once.
*/}}
{{- define "nodeadm.objects" -}}
{{- $path := printf "files/%s.yaml" (index . 1) }}
{{- $objects := list }}
{{- range (index . 0).Files.Get $path | splitList "\n---\n" }}
{{- $object := fromYaml . }}
{{- if not $object.kind }}
{{- fail (printf "%s is a link, and this copy of the chart has lost it; use the packaged chart" $path) }}
{{- end }}
{{- $objects = append $objects $object }}
{{- end }}
{{- toJson $objects }}
{{- end }}

{{/* The rules of the role in such a file, as a JSON list. */}}
{{- define "nodeadm.rules" -}}
{{- range include "nodeadm.objects" . | fromJsonArray }}
{{- with .rules }}{{ toJson . }}{{ end }}
{{- end }}
{{- end }}

{{/* A role, bound to the controller. Takes the root, the name, the namespace (empty for a ClusterRole) and the rules. */}}
{{- define "nodeadm.grant" -}}
{{- $kind := empty (index . 2) | ternary "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
{{ include "nodeadm.metadata" (slice . 1 3) }}
rules:
  {{- index . 3 | toYaml | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ include "nodeadm.metadata" (slice . 1 3) }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ index . 1 | quote }}
subjects:
  - kind: ServiceAccount
    name: nodeadm-controller
    namespace: {{ (index . 0).Release.Namespace | quote }}
{{- end }}
