{{/* A ServiceAccount, bound to the component's ClusterRole and Role. This takes a list of the root, the account's name and the component's. */}}
{{- define "preadmit.identity" -}}
{{- $name := include "preadmit.name" . -}}
{{- $account := index . 1 -}}
{{- $namespace := (first .).Release.Namespace | quote -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $account }}
  namespace: {{ $namespace }}
  labels: {{- include "preadmit.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "preadmit.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
- {kind: ServiceAccount, name: {{ $account }}, namespace: {{ $namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "preadmit.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
- {kind: ServiceAccount, name: {{ $account }}, namespace: {{ $namespace }}}
{{- end }}

{{- define "preadmit.predictionRules" -}}
# What predicts DaemonSet pods.
- apiGroups: [apps]
  resources: [daemonsets]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [limitranges]
  verbs: [list, watch]
- apiGroups: [node.k8s.io]
  resources: [runtimeclasses]
  verbs: [list, watch]
- apiGroups: [scheduling.k8s.io]
  resources: [priorityclasses]
  verbs: [list, watch]
# What predicts NUMA alignment, where the CRD is installed.
- apiGroups: [topology.node.k8s.io]
  resources: [noderesourcetopologies]
  verbs: [list, watch]
{{- end }}

{{- define "preadmit.lockRules" -}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ include "preadmit.name" . }}]
  verbs: [get, update]
{{- end }}

{{- define "preadmit.standInRules" -}}
# Running the Jobs that ask for a node or keep one.
- apiGroups: [batch]
  resources: [jobs]
  verbs: [list, create, delete]
- apiGroups: [""]
  resources: [serviceaccounts]
  resourceNames: [{{ include "preadmit.name" (list . "stand-in") }}]
  verbs: [get]
{{- end }}

{{- define "preadmit.driftRules" -}}
# Letting go of a kept node that Karpenter wants to replace.
- apiGroups: [karpenter.sh]
  resources: [nodeclaims]
  verbs: [get]
{{- end }}
