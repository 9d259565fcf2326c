{{/* Each of the first three takes a list of the root and a component's name. */}}
{{- define "preadmit.name" -}}
{{ (first .).Release.Name }}-{{ last . }}
{{- end }}

{{- define "preadmit.labels" -}}
app.kubernetes.io/name: preadmit
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "preadmit.metadata" -}}
name: {{ include "preadmit.name" . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels: {{- include "preadmit.labels" . | nindent 2 }}
{{- end }}

{{/* The Go runtime does not count everything that the kernel does, so it gets 90%. */}}
{{- define "preadmit.goMemLimit" -}}
{{- $mebibytes := mul (regexFind "^[0-9]+" .limits.memory) (hasSuffix "Gi" .limits.memory | ternary 1024 1) -}}
{{ div (mul $mebibytes 9) 10 }}MiB
{{- end }}

{{- define "preadmit.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}{{ with .Values.image.digest }}@{{ . }}{{ end }}
{{- end }}

{{/* Where the Jobs go that ask for a node or keep one. */}}
{{- define "preadmit.standInArgs" -}}
nodeRequests:
  namespace: {{ .Release.Namespace | quote }}
  serviceAccount: {{ include "preadmit.name" (list . "stand-in") }}
  image: {{ include "preadmit.image" . | quote }}
{{- end }}

{{/* This is not empty if the gate denies bindings. The gate is then the only one to make Jobs. */}}
{{- define "preadmit.gateEnforces" -}}
{{ if and .Values.gate.enabled (gt (int .Values.gate.replicas) 0) (ne (dig "mode" "Enforce" .Values.gate.args) "Audit") }}true{{ end }}
{{- end }}

{{- define "preadmit.schedulerArgs" -}}
{{- $args := include "preadmit.gateEnforces" . | empty | ternary (include "preadmit.standInArgs" . | fromYaml) (dict "besideGate" true) -}}
{{ mergeOverwrite $args (deepCopy .Values.scheduler.args) | toYaml }}
{{- end }}

{{/* What the operator has told the scheduler about the nodes holds for the gate too. */}}
{{- define "preadmit.gateArgs" -}}
{{- $shared := omit .Values.scheduler.args "mode" "besideGate" -}}
{{ mergeOverwrite (include "preadmit.standInArgs" . | fromYaml) (deepCopy $shared) (deepCopy .Values.gate.args) | toYaml }}
{{- end }}

{{- define "preadmit.schedulerConfig" -}}
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection:
  resourceNamespace: {{ .Release.Namespace | quote }}
  resourceName: {{ include "preadmit.name" (list . "scheduler") }}
clientConnection:
  qps: {{ .Values.scheduler.qps }}
  burst: {{ int .Values.scheduler.burst }}
enableProfiling: false
profiles:
{{- range .Values.scheduler.profiles }}
- schedulerName: {{ .name | quote }}
  plugins:
    multiPoint:
      enabled:
      - name: KubeletAdmission
      {{- if eq (default "" .scoring) "preadmit" }}
      - name: preadmit
        weight: 2
    score:
      disabled:
      - name: NodeResourcesFit
      - name: NodeResourcesBalancedAllocation
      {{- end }}
  pluginConfig:
  - name: KubeletAdmission
    args: {{- include "preadmit.schedulerArgs" $ | nindent 6 }}
  {{- if eq (default "" .scoring) "MostAllocated" }}
  - name: NodeResourcesFit
    args:
      scoringStrategy:
        type: MostAllocated
  {{- end }}
{{- end }}
{{- end }}

{{/* This takes a list of the root, the configuration and a component's name. */}}
{{- define "preadmit.podMetadata" -}}
{{- $root := first . -}}
labels: {{- merge (include "preadmit.labels" . | fromYaml) $root.Values.podLabels | toYaml | nindent 2 }}
{{- /* The configuration is read only at start-up, so a change must replace the pods. */}}
annotations: {{- merge (dict "checksum/config" (index . 1 | sha256sum)) $root.Values.podAnnotations | toYaml | nindent 2 }}
{{- end }}

{{- define "preadmit.disruptionBudget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "preadmit.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "preadmit.labels" . | nindent 6 }}
{{- end }}

{{/* A surge pod would need room of its own, so each pod is stopped before its successor starts. */}}
{{- define "preadmit.strategy" -}}
type: RollingUpdate
rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
{{- end }}

{{- define "preadmit.priorityClassName" -}}
{{ .Values.priorityClassName | default (include "preadmit.name" (list . "high")) | quote }}
{{- end }}

{{- define "preadmit.podSpec" -}}
nodeSelector: {{- merge (deepCopy .Values.nodeSelector) (dict "kubernetes.io/os" "linux") | toYaml | nindent 2 }}
tolerations:
# Without these, a pod on a dead node would be replaced only after five minutes.
- {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 10}
- {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 10}
{{- include "preadmit.oldTolerations" . }}
{{- with .Values.tolerations }}
{{ toYaml . }}
{{- end }}
{{- with .Values.affinity }}
affinity: {{- toYaml . | nindent 2 }}
{{- end }}
{{- include "preadmit.pullSecrets" . }}
securityContext:
  # The image names its user. OpenShift refuses a pod that does, and picks its own.
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "preadmit.pullSecrets" -}}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
{{- range . }}
- name: {{ quote . }}
{{- end }}
{{- end }}
{{- end }}

{{/* This takes a list of the root and the resources. */}}
{{- define "preadmit.container" -}}
{{- $root := first . -}}
image: {{ include "preadmit.image" $root | quote }}
imagePullPolicy: {{ $root.Values.image.pullPolicy }}
resources: {{- toYaml (last .) | nindent 2 }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}
