# A node's real limit on attachments can be below the published one. The kubelet
# finds out only after waiting two minutes.
#
# Expected: stock tries the same node every two minutes. Plugin loses one pod,
# and then uses the other node.
apiVersion: preadmit.io/v1
kind: Trace
description: |
  Of three pods with a volume each, two go to a node that can attach one.
duration: 7m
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
    preadmit.io/volume-limit: "1"
status:
  allocatable: {cpu: 64, memory: 256Gi}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: 3
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  selector: {matchLabels: {app: db}}
  template:
    metadata:
      labels: {app: db}
    spec:
      containers:
      - name: db
        image: db:1
        resources: {requests: {cpu: 500m}}
