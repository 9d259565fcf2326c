{{/* Version 0.2 wrote taints and annotations to nodes. These templates let the clean-up take them off. */}}

{{- define "preadmit.oldTaints" -}}
status-taint.cluster-autoscaler.kubernetes.io/preadmit-preempting status-taint.cluster-autoscaler.kubernetes.io/preadmit-full preadmit.io/denied
{{- end }}

{{/* This is not empty if a node has a mark, or if the release that is being replaced can still add one. */}}
{{- define "preadmit.hasOldMarks" -}}
{{- range list "scheduler" "gate" }}
{{- range (lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" (include "preadmit.name" (list $ .))).rules }}
{{- if and (has "nodes" (default list .resources)) (has "patch" .verbs) }}x{{ end }}
{{- end }}
{{- end }}
{{- $keys := include "preadmit.oldTaints" . | splitList " " }}
{{- range (lookup "v1" "Node" "" "").items }}
{{- if dig "metadata" "annotations" "preadmit.io/kept-by" "" . }}x{{ end }}
{{- range dig "spec" "taints" list . }}
{{- if has .key $keys }}x{{ end }}
{{- end }}
{{- end }}
{{- end }}

{{/* The taints may be on every node, and our pods must start before the clean-up runs. */}}
{{- define "preadmit.oldTolerations" -}}
{{- if include "preadmit.hasOldMarks" . }}
{{- range include "preadmit.oldTaints" . | splitList " " }}
- {key: {{ . }}, operator: Exists}
{{- end }}
{{- end }}
{{- end }}
