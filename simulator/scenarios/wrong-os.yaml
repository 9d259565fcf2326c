# No scheduler reads spec.os, or a pod's kubernetes.io/os label. The large
# Windows node always scores best.
#
# Expected: stock loops. Plugin runs every pod on the Linux node.
apiVersion: preadmit.io/v1
kind: Trace
description: |
  Two Linux workloads have no node selector, in a cluster with a Windows
  node.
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
  name: windows
status:
  allocatable: {cpu: 64, memory: 256Gi}
  nodeInfo: {operatingSystem: windows}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: by-field}
spec:
  replicas: 2
  selector: {matchLabels: {app: by-field}}
  template:
    metadata:
      labels: {app: by-field}
    spec:
      os: {name: linux}
      containers:
      - name: by-field
        image: by-field:1
        resources: {requests: {cpu: 500m}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: by-label}
spec:
  replicas: 2
  selector: {matchLabels: {app: by-label}}
  template:
    metadata:
      labels: {app: by-label, kubernetes.io/os: linux}
    spec:
      containers:
      - name: by-label
        image: by-label:1
        resources: {requests: {cpu: 500m}}
