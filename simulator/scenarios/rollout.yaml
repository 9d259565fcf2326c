# A public report told of rollouts that finished but left dead pods, one with
# "OutOfcpu ... requested: 2500, used: 5431, capacity: 7910". Its cause was never
# found. This is a reconstruction: one cluster that gives that very message.
#
# Three web pods (7500m) fit an empty node, but not beside 431m of system pods.
# The secondary scheduler sees a new node become schedulable before it sees the
# DaemonSet pods that are bound there in the same instant.
#
# Expected: stock leaves dead pods; plugin leaves none and runs as many.
apiVersion: preadmit.io/v1
kind: Trace
description: |
  A reconstruction of a reported rollout: 20 replicas of 2500m surge by half
  onto new nodes whose system pods (431m) have not all arrived yet.
schedulers:
- name: secondary
  watchLag: 20ms..200ms
timing:
  nodeReady: 8s..12s
---
apiVersion: v1
kind: Node
metadata:
  name: node
  labels: {cloud.google.com/gke-nodepool: standard-8}
  annotations: {preadmit.io/copies: "10"}
status:
  allocatable: {cpu: 7910m, memory: 32Gi}
---
apiVersion: preadmit.io/v1
kind: StaticPod
metadata: {name: kube-proxy}
spec:
  priorityClassName: system-node-critical
  containers:
  - name: kube-proxy
    image: kube-proxy:1
    resources: {requests: {cpu: 100m}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: log-agent, namespace: kube-system}
spec:
  selector: {matchLabels: {app: log-agent}}
  template:
    metadata: {labels: {app: log-agent}}
    spec:
      priorityClassName: system-node-critical
      containers:
      - name: log-agent
        image: log-agent:1
        resources: {requests: {cpu: 200m}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: metrics-agent, namespace: kube-system}
spec:
  selector: {matchLabels: {app: metrics-agent}}
  template:
    metadata: {labels: {app: metrics-agent}}
    spec:
      priorityClassName: system-node-critical
      containers:
      - name: metrics-agent
        image: metrics-agent:1
        resources: {requests: {cpu: 131m}}
---
at: 5s
apply:
  apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web}
  spec:
    replicas: 20
    strategy:
      rollingUpdate: {maxSurge: 50%, maxUnavailable: 0}
    selector: {matchLabels: {app: web}}
    template:
      metadata: {labels: {app: web}}
      spec:
        schedulerName: secondary
        containers:
        - name: web
          image: web:1
          resources: {requests: {cpu: "2"}}
        - name: sql-proxy
          image: sql-proxy:1
          resources: {requests: {cpu: 500m}}
---
# The rollout. Its ten extra pods have nowhere to go.
at: 20s
patch:
  kind: Deployment
  name: web
  with:
    spec: {template: {spec: {containers: [{name: web, image: web:2}]}}}
---
# An autoscaler adds five nodes.
at: 30s
apply:
  apiVersion: v1
  kind: Node
  metadata:
    name: new
    labels: {cloud.google.com/gke-nodepool: standard-8}
    annotations: {preadmit.io/copies: "5"}
  status:
    allocatable: {cpu: 7910m, memory: 32Gi}
