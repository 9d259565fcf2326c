# With full-pcpus-only, exclusive CPUs must make whole cores.
#
# Expected: stock loops. Plugin learns it from one rejection, or has none if the
# CPU manager is declared.
apiVersion: preadmit.io/v1
kind: Trace
description: |
  A Guaranteed pod asks for 3 CPUs, and the larger node hands out only
  pairs.
duration: 20s
---
apiVersion: v1
kind: Node
metadata:
  name: plain
status:
  allocatable: {cpu: 4, memory: 16Gi}
---
apiVersion: v1
kind: Node
metadata:
  name: pinned
  annotations:
    preadmit.io/cpus: 1x16x2
    preadmit.io/full-pcpus-only: "true"
status:
  allocatable: {cpu: 30, memory: 128Gi}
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
        resources: {limits: {cpu: 3, memory: 1Gi}}
