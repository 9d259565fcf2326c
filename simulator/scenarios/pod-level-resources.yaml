# Windows never takes pod-level resources, and a Linux kubelet can have them
# turned off.
#
# Expected: stock loops. Plugin never tries Windows, and learns of the other
# node from one rejection.
apiVersion: preadmit.io/v1
kind: Trace
description: |
  A replica sets pod-level resources, which only the smallest of three nodes
  takes.
duration: 20s
---
apiVersion: v1
kind: Node
metadata:
  name: linux
status:
  allocatable: {cpu: 4, memory: 16Gi}
---
apiVersion: v1
kind: Node
metadata:
  name: gate-off
  annotations:
    preadmit.io/lacks: PodLevelResources
status:
  allocatable: {cpu: 32, memory: 128Gi}
---
apiVersion: v1
kind: Node
metadata:
  name: windows
status:
  allocatable: {cpu: 64, memory: 256Gi}
  nodeInfo: {operatingSystem: windows}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 1
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
    spec:
      resources: {requests: {cpu: 1}}
      containers:
      - name: web
        image: web:1
