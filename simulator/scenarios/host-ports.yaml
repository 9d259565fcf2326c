# A scheduler keeps a node's ports as a set, not a count. When one of two pods
# that ask for a port fails, the port is forgotten though the other holds it.
# Here the first to fail is created with its nodeName, which no scheduler can stop.
#
# Expected: under stock, the Deployment's second pod is then bound and rejected in
# a loop. Under plugin it stays Pending, and only the debug pod is rejected.
apiVersion: preadmit.io/v1
kind: Trace
description: |
  One pod fails on a host port that is taken. The scheduler forgets the
  port, and binds pods to it in a loop.
duration: 20s
---
apiVersion: v1
kind: Node
metadata:
  name: node
  labels: {cloud.google.com/gke-nodepool: standard-8}
status:
  allocatable: {cpu: 7910m, memory: 32Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: ingress}
spec:
  replicas: 2
  selector: {matchLabels: {app: ingress}}
  template:
    metadata: {labels: {app: ingress}}
    spec:
      schedulerName: secondary
      containers:
      - name: ingress
        image: ingress:1
        ports: [{containerPort: 8080, hostPort: 8080}]
        resources: {requests: {cpu: 100m}}
---
at: 10s
apply:
  apiVersion: v1
  kind: Pod
  metadata: {name: debug}
  spec:
    nodeName: node
    containers:
    - name: debug
      image: debug:1
      ports: [{containerPort: 8080, hostPort: 8080}]
      resources: {requests: {cpu: 100m}}
