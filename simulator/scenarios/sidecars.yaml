# The control. Scheduler and kubelet add up native sidecars alike, even when
# bindings are slow and the nodes are full to the last 110m.
#
# Expected: no rejection under either policy, and all 18 run.
apiVersion: preadmit.io/v1
kind: Trace
description: |
  18 replicas of 2600m with a native sidecar fill 6 nodes. Nothing goes wrong.
schedulers:
- {name: secondary, qps: 3, burst: 6}
---
apiVersion: v1
kind: Node
metadata:
  name: node
  labels: {cloud.google.com/gke-nodepool: standard-8}
  annotations: {preadmit.io/copies: "6"}
status:
  allocatable: {cpu: 7910m, memory: 32Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 18
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      schedulerName: secondary
      initContainers:
      - name: sql-proxy
        image: sql-proxy:1
        restartPolicy: Always
        resources: {requests: {cpu: 500m}}
      containers:
      - name: web
        image: web:1
        resources: {requests: {cpu: 2100m}}
