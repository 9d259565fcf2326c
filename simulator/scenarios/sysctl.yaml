# No API object says which unsafe sysctls a kubelet allows.
#
# Expected: stock loops. Plugin lets one pod find out for the whole pool, and
# then uses the other pool.
apiVersion: preadmit.io/v1
kind: Trace
description: |
  Two replicas set an unsafe sysctl that only the pool of small nodes
  allows.
duration: 20s
---
apiVersion: v1
kind: Node
metadata:
  name: general
  labels: {karpenter.sh/nodepool: general}
  annotations:
    preadmit.io/copies: "3"
status:
  allocatable: {cpu: 64, memory: 256Gi}
---
apiVersion: v1
kind: Node
metadata:
  name: tuned
  labels: {karpenter.sh/nodepool: tuned}
  annotations:
    preadmit.io/copies: "2"
    preadmit.io/allowed-unsafe-sysctls: net.core.*
status:
  allocatable: {cpu: 4, memory: 16Gi}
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
      securityContext:
        sysctls: [{name: net.core.somaxconn, value: "4096"}]
      containers:
      - name: web
        image: web:1
        resources: {requests: {cpu: 500m}}
