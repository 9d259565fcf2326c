# This account has no rights. It runs and owns the Jobs that ask for a node or keep one, so they go when it does.
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "preadmit.metadata" (list . "stand-in") | nindent 2 }}
automountServiceAccountToken: false
{{- include "preadmit.pullSecrets" . }}
