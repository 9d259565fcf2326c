# No API object says whether a host has AppArmor.
#
# Expected: stock loops. Plugin lets one pod find out, and then uses the other
# node.
apiVersion: preadmit.io/v1
kind: Trace
description: |
  Two replicas ask for an AppArmor profile, and the larger node has no
  AppArmor.
duration: 20s
---
apiVersion: v1
kind: Node
metadata:
  name: ubuntu
status:
  allocatable: {cpu: 4, memory: 16Gi}
---
apiVersion: v1
kind: Node
metadata:
  name: other
  annotations:
    preadmit.io/lacks: AppArmor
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
      securityContext: {appArmorProfile: {type: RuntimeDefault}}
      containers:
      - name: web
        image: web:1
        resources: {requests: {cpu: 500m}}
