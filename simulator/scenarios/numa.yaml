# Each node has 15 CPUs in sum, but 7 and 8 in its two zones, so it takes two
# pods of 5 and not three.
#
# Expected: stock loops on the last two. Plugin runs four pods, and leaves two
# Pending.
apiVersion: preadmit.io/v1
kind: Trace
description: |
  Six Guaranteed pods ask for two nodes with the policy single-numa-node.
duration: 20s
---
apiVersion: v1
kind: Node
metadata:
  name: pod-scope
  annotations:
    preadmit.io/cpus: 2x8x1
    preadmit.io/single-numa-node: pod
    preadmit.io/topology-report: 5s
status:
  allocatable: {cpu: 15, memory: 64Gi}
---
apiVersion: v1
kind: Node
metadata:
  name: container-scope
  annotations:
    preadmit.io/cpus: 2x8x1
    preadmit.io/single-numa-node: container
    preadmit.io/topology-report: 5s
status:
  allocatable: {cpu: 15, memory: 64Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 6
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - name: web
        image: web:1
        resources: {limits: {cpu: 5, memory: 1Gi}}
