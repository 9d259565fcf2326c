{{- if .Values.scheduler.enabled }}
{{- $scheduler := list . "scheduler" }}
{{- $name := include "preadmit.name" $scheduler }}
{{- range .Values.scheduler.profiles }}
{{- if eq .name $.Values.scheduler.placedBy }}
{{- fail (printf "scheduler.placedBy is %s, which these pods serve themselves, so nothing could place the first of them" .name) }}
{{- end }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "preadmit.metadata" $scheduler | nindent 2 }}
data:
  config.yaml: | {{- include "preadmit.schedulerConfig" . | nindent 4 }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "preadmit.metadata" $scheduler | nindent 2 }}
spec:
  replicas: {{ int .Values.scheduler.replicas }}
  strategy: {{- include "preadmit.strategy" . | nindent 4 }}
  selector:
    matchLabels: {{- include "preadmit.labels" $scheduler | nindent 6 }}
  template:
    metadata: {{- include "preadmit.podMetadata" (list . (include "preadmit.schedulerConfig" .) "scheduler") | nindent 6 }}
    spec:
      serviceAccountName: {{ $name }}
      priorityClassName: {{ include "preadmit.priorityClassName" . }}
      schedulerName: {{ .Values.scheduler.placedBy | quote }}
      {{- include "preadmit.podSpec" . | nindent 6 }}
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: {{- include "preadmit.labels" $scheduler | nindent 12 }}
      containers:
      - name: scheduler
        {{- include "preadmit.container" (list . .Values.scheduler.resources) | nindent 8 }}
        command: [/preadmit-scheduler]
        args:
        - --config=/etc/preadmit/config.yaml
        - --v={{ int .Values.scheduler.logLevel }}
        {{- range $gate, $enabled := .Values.scheduler.featureGates }}
        - {{ printf "--feature-gates=%s=%t" $gate $enabled | quote }}
        {{- end }}
        {{- range .Values.scheduler.extraArgs }}
        - {{ quote . }}
        {{- end }}
        env:
        - name: GOMEMLIMIT
          value: {{ include "preadmit.goMemLimit" .Values.scheduler.resources }}
        ports:
        - {name: https, containerPort: 10259}
        startupProbe:
          httpGet: {path: /livez, port: https, scheme: HTTPS}
          periodSeconds: 5
          failureThreshold: 24
        livenessProbe:
          httpGet: {path: /livez, port: https, scheme: HTTPS}
          timeoutSeconds: 5
          failureThreshold: 6
        readinessProbe:
          httpGet: {path: /readyz, port: https, scheme: HTTPS}
          timeoutSeconds: 5
        volumeMounts:
        - {name: config, mountPath: /etc/preadmit, readOnly: true}
      volumes:
      - name: config
        configMap: {name: {{ $name }}}
---
{{ include "preadmit.disruptionBudget" $scheduler }}
---
# For scraping each replica's /metrics.
apiVersion: v1
kind: Service
metadata: {{- include "preadmit.metadata" $scheduler | nindent 2 }}
spec:
  clusterIP: None
  selector: {{- include "preadmit.labels" $scheduler | nindent 4 }}
  ports:
  - {name: https, port: 10259}
{{- end }}
