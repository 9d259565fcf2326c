# A node in graceful shutdown rejects every pod. Schedulers see only a taint,
# which these pods tolerate.
#
# Expected: stock loops. Plugin moves both pods to the other node.
apiVersion: preadmit.io/v1
kind: Trace
description: |
  A spot node shuts down under pods that tolerate everything.
duration: 20s
---
apiVersion: v1
kind: Node
metadata:
  name: steady
status:
  allocatable: {cpu: 4, memory: 16Gi}
---
apiVersion: v1
kind: Node
metadata:
  name: spot
status:
  allocatable: {cpu: 64, memory: 256Gi}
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
      tolerations: [{operator: Exists}]
      containers:
      - name: web
        image: web:1
        resources: {requests: {cpu: 500m}}
---
at: 10s
kubelet: {node: spot, shutDown: true}
