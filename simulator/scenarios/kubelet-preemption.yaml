# A new static pod takes its room from running pods. They fail before its mirror
# pod appears, so for a moment the room looks free.
#
# Expected: the kubelet preempts two pods under any policy. Stock loops on their
# replacements. Plugin holds the room, and has no rejection.
apiVersion: preadmit.io/v1
kind: Trace
description: |
  A static pod is added to a full node.
duration: 20s
---
apiVersion: v1
kind: Node
metadata:
  name: node
status:
  allocatable: {cpu: 4, memory: 16Gi}
---
apiVersion: preadmit.io/v1
kind: StaticPod
metadata:
  name: audit
addedAt: 10s
mirrorAfter: 2s
spec:
  priorityClassName: system-node-critical
  containers:
  - name: audit
    image: audit:1
    resources: {requests: {cpu: 2}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 4
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - name: web
        image: web:1
        resources: {requests: {cpu: 1}}
