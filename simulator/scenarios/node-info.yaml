# A kubelet that cannot read its own Node rejects every pod.
#
# Expected: stock loops. Plugin loses one pod, and then uses the other node.
apiVersion: preadmit.io/v1
kind: Trace
description: |
  The kubelet of the larger node cannot read its Node.
duration: 20s
---
apiVersion: v1
kind: Node
metadata:
  name: small
status:
  allocatable: {cpu: 4, memory: 16Gi}
---
apiVersion: v1
kind: Node
metadata:
  name: large
  annotations:
    preadmit.io/lacks: NodeInfo
status:
  allocatable: {cpu: 64, memory: 256Gi}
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
      containers:
      - name: web
        image: web:1
        resources: {requests: {cpu: 500m}}
