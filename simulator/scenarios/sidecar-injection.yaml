# No template shows an injected sidecar. The plugin learns its cost from the
# first pod that has it.
#
# Expected: stock fills the new nodes, and leaves their agents Pending. Plugin
# runs nine replicas and all three agents.
apiVersion: preadmit.io/v1
kind: Trace
description: |
  Nodes join while pods wait, and a mesh injects a sidecar into the
  DaemonSet's pods.
---
apiVersion: preadmit.io/v1
kind: MutatingWebhook
metadata: {name: mesh}
selector: app=agent
latency: 20ms..80ms
inject:
- {name: proxy, image: "proxy:1", restartPolicy: Always, resources: {requests: {cpu: 900m}}}
---
apiVersion: v1
kind: Node
metadata:
  name: old
status:
  allocatable: {cpu: 4, memory: 16Gi}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent, namespace: kube-system}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata:
      labels: {app: agent}
    spec:
      containers:
      - name: agent
        image: agent:1
        resources: {requests: {cpu: 100m}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 0
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
    spec:
      schedulerName: secondary
      containers:
      - name: web
        image: web:1
        resources: {requests: {cpu: 1}}
---
at: 5s
apply:
  apiVersion: v1
  kind: Node
  metadata:
    name: node
    annotations:
      preadmit.io/copies: "2"
  status:
    allocatable: {cpu: 4, memory: 16Gi}
---
at: 4s
patch: {kind: Deployment, name: web, with: {spec: {replicas: 12}}}
