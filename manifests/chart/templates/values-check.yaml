{{- /* Helm renders this file first, since its name sorts last. Each failure gives the one step to take. */}}
{{- if not (or (hasKey .Values.gate "auditSchedulers") (hasKey .Values.gate "namespaceSelector")) }}
{{- fail "these are the defaults of an older chart. Pass --reset-then-reuse-values in place of --reuse-values. See CHANGELOG.md" }}
{{- end }}
{{- if .Values.scheduler.fencePreemption }}
{{- fail "scheduler.fencePreemption is gone, because the gate now covers preemption. Take it out of your values. See CHANGELOG.md" }}
{{- end }}
{{- if eq .Values.gate.steering "Draining" }}
{{- fail "gate.steering no longer taints nodes, so there is nothing to drain. Set it to Enabled or Disabled. See CHANGELOG.md" }}
{{- end }}
