# Evictions wake every scheduler's waiting pods at once, and they race for the
# freed room.
#
# Expected: stock has rejections. Plugin has none, and the nodes are full again.
apiVersion: preadmit.io/v1
kind: Trace
description: |
  A descheduler evicts pods from full nodes while pods of two schedulers
  wait.
timing: {watchLag: 10ms..50ms}
---
apiVersion: v1
kind: Node
metadata:
  name: node
  annotations:
    preadmit.io/copies: "2"
status:
  allocatable: {cpu: 4, memory: 16Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: worker}
spec:
  replicas: 12
  selector: {matchLabels: {app: worker}}
  template:
    metadata:
      labels: {app: worker}
    spec:
      containers:
      - name: worker
        image: worker:1
        resources: {requests: {cpu: 1}}
---
at: 5s
apply:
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
        schedulerName: secondary
        containers:
        - name: web
          image: web:1
          resources: {requests: {cpu: 1}}
---
at: 20s
evict: {selector: app=worker, max: 4}
