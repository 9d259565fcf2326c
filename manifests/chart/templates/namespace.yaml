{{- if .Values.createNamespace }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ .Release.Namespace | quote }}
  labels:
    pod-security.kubernetes.io/enforce: {{ and .Values.gate.enabled .Values.gate.hostNetwork | ternary "privileged" "restricted" }}
{{- end }}
{{- if hasPrefix "system-" .Values.priorityClassName }}
---
# Some clusters allow a system priority class only where a quota names it.
apiVersion: v1
kind: ResourceQuota
metadata: {{- include "preadmit.metadata" (list . "critical-pods") | nindent 2 }}
spec:
  hard:
    pods: "1000"
  scopeSelector:
    matchExpressions:
    - scopeName: PriorityClass
      operator: In
      values: [{{ .Values.priorityClassName | quote }}]
{{- end }}
