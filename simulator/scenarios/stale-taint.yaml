# A kubelet checks NoExecute taints against its own watch of its node, and never
# looks twice.
#
# Expected: stock has rejections until the kubelet catches up. Plugin waits a
# second, and has none.
apiVersion: preadmit.io/v1
kind: Trace
description: |
  An agent removes its NoExecute taint while pods wait for the node.
duration: 20s
---
apiVersion: v1
kind: Node
metadata:
  name: node
  annotations:
    preadmit.io/node-watch-lag: 300ms..600ms
spec:
  taints: [{key: example.com/agent-not-ready, effect: NoExecute}]
status:
  allocatable: {cpu: 4, memory: 16Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - name: web
        image: web:1
        resources: {requests: {cpu: 500m}}
---
at: 10s
patch: {kind: Node, name: node, with: {spec: {taints: []}}}
