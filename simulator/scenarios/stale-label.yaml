# A 1.34 kubelet checks node affinity against its own watch of its node. Later
# ones ask the API again before they reject a pod.
#
# Expected: stock has rejections until the kubelet catches up. Plugin waits a
# second, and has none.
apiVersion: preadmit.io/v1
kind: Trace
description: |
  A node gets the label that waiting pods select.
duration: 20s
---
apiVersion: v1
kind: Node
metadata:
  name: node
  annotations:
    preadmit.io/node-watch-lag: 300ms..600ms
status:
  allocatable: {cpu: 4, memory: 16Gi}
  nodeInfo: {kubeletVersion: v1.34.3}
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
      nodeSelector: {disk: ssd}
      containers:
      - name: web
        image: web:1
        resources: {requests: {cpu: 500m}}
---
at: 10s
patch: {kind: Node, name: node, with: {metadata: {labels: {disk: ssd}}}}
