# A kubelet grants a resize at once. A scheduler that has not seen it yet binds a
# pod to room that is gone.
#
# Expected: rejections under stock and plugin, since no plugin can see a resize
# that lands while its binding is on the way. The gate has none.
apiVersion: preadmit.io/v1
kind: Trace
description: |
  3 pods grow from 3 to 6 CPUs in place while 3 more are being bound.
---
apiVersion: v1
kind: Node
metadata:
  name: node
  labels: {cloud.google.com/gke-nodepool: standard-8}
  annotations: {preadmit.io/copies: "3"}
status:
  allocatable: {cpu: 7910m, memory: 32Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: db}
spec:
  replicas: 3
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      schedulerName: secondary
      containers:
      - name: db
        image: db:1
        resources: {requests: {cpu: "3"}}
---
at: 10s
apply:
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
at: 10.02s
resize:
  {kind: Deployment, name: db, pod: 0, containers: [{name: db, resources: {requests: {cpu: "6"}}}]}
---
at: 10.035s
resize:
  {kind: Deployment, name: db, pod: 1, containers: [{name: db, resources: {requests: {cpu: "6"}}}]}
---
at: 10.05s
resize:
  {kind: Deployment, name: db, pod: 2, containers: [{name: db, resources: {requests: {cpu: "6"}}}]}
