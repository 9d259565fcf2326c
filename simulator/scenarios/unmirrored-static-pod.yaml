# The API server refuses the mirror pod for good, so only the kubelet's own
# count in a rejection shows the static pod.
#
# Expected: stock loops. Plugin loses the pod that first reaches for that room,
# and fills the rest.
apiVersion: preadmit.io/v1
kind: Trace
description: |
  One of three nodes runs a static pod of 1 CPU that has no mirror pod.
duration: 20s
---
apiVersion: v1
kind: Node
metadata:
  name: node
  annotations:
    preadmit.io/copies: "3"
status:
  allocatable: {cpu: 4, memory: 16Gi}
---
apiVersion: preadmit.io/v1
kind: StaticPod
metadata:
  name: hidden
  annotations: {preadmit.io/refuse-creation: violates PodSecurity}
spec:
  nodeName: node-0
  containers:
  - name: hidden
    image: hidden:1
    resources: {requests: {cpu: 1}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 14
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - name: web
        image: web:1
        resources: {requests: {cpu: 1}}
