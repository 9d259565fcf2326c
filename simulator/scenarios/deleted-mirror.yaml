# Deleting a mirror pod frees nothing: the static pod runs on.
#
# Expected: stock loops until the mirror pod is back. Plugin keeps its room, and
# the third replica stays Pending.
apiVersion: preadmit.io/v1
kind: Trace
description: |
  Someone deletes the mirror pod of a static pod on a full node.
duration: 20s
timing: {mirrorPod: 3s}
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
  name: etcd
spec:
  priorityClassName: system-node-critical
  containers:
  - name: etcd
    image: etcd:1
    resources: {requests: {cpu: 2}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 3
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - name: web
        image: web:1
        resources: {requests: {cpu: 1}}
---
at: 10s
delete: {namespace: kube-system, name: etcd-node, gracePeriodSeconds: 0}
