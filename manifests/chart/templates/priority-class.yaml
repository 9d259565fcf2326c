{{- if not .Values.priorityClassName }}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ include "preadmit.priorityClassName" . }}
  labels: {{- include "preadmit.labels" (list . "priority") | nindent 4 }}
description: The pods of preadmit are first in the queue, and never evict another pod.
value: 1000000000
preemptionPolicy: Never
{{- end }}
