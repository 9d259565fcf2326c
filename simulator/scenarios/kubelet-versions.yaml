# Overhead counts twice on a kubelet of 1.37, and once on one of 1.35.
#
# Expected: plugin runs four pods on the 1.35 node and three on the 1.37 one,
# with no rejection.
apiVersion: preadmit.io/v1
kind: Trace
description: |
  Sandboxed pods fill two nodes of different kubelet versions.
duration: 20s
schedulers: [{name: default-scheduler, qps: 3, burst: 1}]
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: sandboxed}
handler: runsc
overhead: {podFixed: {cpu: 250m}}
---
apiVersion: v1
kind: Node
metadata:
  name: older
status:
  allocatable: {cpu: 4, memory: 16Gi}
  nodeInfo: {kubeletVersion: v1.35.4}
---
apiVersion: v1
kind: Node
metadata:
  name: newer
status:
  allocatable: {cpu: 4, memory: 16Gi}
  nodeInfo: {kubeletVersion: v1.37.2}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 8
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
    spec:
      runtimeClassName: sandboxed
      containers:
      - name: web
        image: web:1
        resources: {requests: {cpu: 750m}}
