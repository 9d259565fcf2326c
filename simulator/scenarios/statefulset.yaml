# A StatefulSet deletes a Failed pod and makes it again at once, so it loops
# without leaving a heap.
#
# Expected: stock loops on the first pod, and starts no other. Plugin runs all
# three, and rolls them.
apiVersion: preadmit.io/v1
kind: Trace
description: |
  A Linux StatefulSet with no node selector meets a Windows node, and is
  then updated.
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
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: 3
  selector: {matchLabels: {app: db}}
  template:
    metadata:
      labels: {app: db}
    spec:
      os: {name: linux}
      containers:
      - name: db
        image: db:1
        resources: {requests: {cpu: 500m}}
---
at: 8s
patch: {kind: StatefulSet, name: db, with: {spec: {template: {spec: {containers: [{name: db, image: "db:2"}]}}}}}
