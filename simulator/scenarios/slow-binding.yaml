# A scheduler at its API rate limit decides at once and binds seconds later. What
# lands on the node in between is news to nobody but that binding.
#
# Expected: under stock, the last web pod is rejected. Plugin looks again before
# it binds a pod that only just fits, and leaves it Pending.
apiVersion: preadmit.io/v1
kind: Trace
description: |
  A pod is created with its nodeName while a binding to that node waits for
  the scheduler's rate limit.
schedulers:
- {name: secondary, qps: 1, burst: 1}
---
apiVersion: v1
kind: Node
metadata: {name: node}
status:
  allocatable: {cpu: 7910m, memory: 32Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 3
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      schedulerName: secondary
      containers:
      - name: web
        image: web:1
        resources: {requests: {cpu: 2500m}}
---
at: 1500ms
apply:
  apiVersion: v1
  kind: Pod
  metadata: {name: debug}
  spec:
    nodeName: node
    containers:
    - name: debug
      image: debug:1
      resources: {requests: {cpu: "1"}}
