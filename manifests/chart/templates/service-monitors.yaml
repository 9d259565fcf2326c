{{- if .Values.serviceMonitor.enabled }}
{{- range $component := list "scheduler" "gate" }}
{{- if (get $.Values $component).enabled }}
{{- $part := list $ $component }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "preadmit.name" $part }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- merge (include "preadmit.labels" $part | fromYaml) $.Values.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "preadmit.labels" $part | nindent 6 }}
  endpoints:
  {{- if eq $component "gate" }}
  - port: health
  {{- else }}
  - port: https
    scheme: https
    bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
    # The scheduler makes its certificate in memory.
    tlsConfig: {insecureSkipVerify: true}
  {{- end }}
{{- end }}
{{- end }}
{{- end }}
