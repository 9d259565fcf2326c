# Each node of a pool runs a static pod of 1 CPU whose mirror pod is refused, so
# the API does not show it. After a rejection the plugin knows that two web pods fit
# a node. The autoscaler still believes that three do, and adds no node.
#
# Expected: stock loops. The plugin and the gate lose a few pods, and then ask for
# a node with a placeholder pod. The autoscaler adds one, and all 6 run.
apiVersion: preadmit.io/v1
kind: Trace
description: |
  6 replicas of 2500m seem to fit a pool's 2 nodes, and only 4 do.
  The autoscaler adds no node unless one is requested.
duration: 3m
---
apiVersion: preadmit.io/v1
kind: NodePool
metadata: {name: standard-8}
min: 2
max: 5
template:
  allocatable: {cpu: 7910m, memory: 32Gi}
---
apiVersion: preadmit.io/v1
kind: StaticPod
metadata:
  name: hidden
  annotations: {preadmit.io/refuse-creation: violates PodSecurity}
spec:
  containers:
  - name: hidden
    image: hidden:1
    resources: {requests: {cpu: 1}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 6
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
      - name: web
        image: web:1
        resources: {requests: {cpu: 2500m}}
