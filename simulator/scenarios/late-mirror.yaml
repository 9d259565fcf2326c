# One scheduler is enough. The first nodes of a pool have no sibling to learn
# from, and their mirror pods appear over a second after they are schedulable.
#
# Expected: stock has rejections. Plugin fills a new node only to half until it
# has settled, and has none.
apiVersion: preadmit.io/v1
kind: Trace
description: |
  A pool scales from zero. Each node runs a 500m static pod whose mirror
  pod is late.
timing:
  nodeReady: 2s..2.2s
---
apiVersion: preadmit.io/v1
kind: StaticPod
metadata: {name: kube-proxy}
mirrorAfter: 3.5s..4s
spec:
  priorityClassName: system-node-critical
  containers:
  - name: kube-proxy
    image: kube-proxy:1
    resources: {requests: {cpu: 500m}}
---
at: 0s
apply:
  apiVersion: v1
  kind: Node
  metadata:
    name: node
    labels: {cloud.google.com/gke-nodepool: standard-8}
    annotations: {preadmit.io/copies: "3"}
  status:
    allocatable: {cpu: 7910m, memory: 32Gi}
---
at: 1s
apply:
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
