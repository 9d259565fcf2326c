# supplementalGroupsPolicy: Strict needs support from the container runtime. The
# node says whether it has it, but no scheduler looks.
#
# Expected: stock loops. Plugin runs both pods on the newer runtime.
apiVersion: preadmit.io/v1
kind: Trace
description: |
  Only the smaller of two nodes supports strict supplemental groups.
duration: 20s
---
apiVersion: v1
kind: Node
metadata:
  name: new-runtime
status:
  allocatable: {cpu: 4, memory: 16Gi}
  features: {supplementalGroupsPolicy: true}
---
apiVersion: v1
kind: Node
metadata:
  name: old-runtime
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
      securityContext: {supplementalGroupsPolicy: Strict}
      containers:
      - name: web
        image: web:1
        resources: {requests: {cpu: 500m}}
