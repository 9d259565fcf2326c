# A kubelet that misses its first chance to create a mirror pod takes up to 90 s
# to try again. No settling time can wait for that, but the node's siblings show
# what it runs.
#
# Expected: stock rejects pods in a loop until the mirror pod appears. Plugin has
# no rejection.
apiVersion: preadmit.io/v1
kind: Trace
description: |
  A node joins a pool whose nodes run a 500m static pod. Its own mirror
  pod is 20 s late.
---
apiVersion: v1
kind: Node
metadata:
  name: old
  labels: {cloud.google.com/gke-nodepool: standard-8}
status:
  allocatable: {cpu: 7910m, memory: 32Gi}
---
apiVersion: preadmit.io/v1
kind: StaticPod
metadata: {name: kube-proxy}
mirrorAfter: 20s
spec:
  priorityClassName: system-node-critical
  containers:
  - name: kube-proxy
    image: kube-proxy:1
    resources: {requests: {cpu: 500m}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 5
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
      - name: web
        image: web:1
        resources: {requests: {cpu: 2500m}}
---
at: 5s
apply:
  apiVersion: v1
  kind: Node
  metadata:
    name: new
    labels: {cloud.google.com/gke-nodepool: standard-8}
  status:
    allocatable: {cpu: 7910m, memory: 32Gi}
