{{- /* Helm never upgrades what is in crds/, so these are templates. Deleting one would delete every config. */}}
{{- if .Values.crds.enabled }}
{{- range include "nodeadm.objects" (list . "crds") | fromJsonArray }}
{{- $kept := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" }}
{{- $_ := merge .metadata (dict "annotations" $kept "labels" (include "nodeadm.labels" . | fromYaml)) }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
