# Bind this to the ServiceAccount that scrapes metrics.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "preadmit.name" (list . "metrics-reader") }}
  labels: {{- include "preadmit.labels" (list . "metrics-reader") | nindent 4 }}
rules:
- nonResourceURLs: [/metrics]
  verbs: [get]
