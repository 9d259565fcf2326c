# Neither scheduler sees the pods that the other has placed but not yet bound.
#
# Expected: stock has rejections. Under plugin the secondary scheduler lets the
# other's pods land first where room is tight. That narrows the race, and cannot
# close it.
apiVersion: preadmit.io/v1
kind: Trace
description: |
  Two schedulers fill 6 nodes at once, and ask for more than fits.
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
at: 1s
apply:
  apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web}
  spec:
    replicas: 12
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
at: 1s
apply:
  apiVersion: apps/v1
  kind: Deployment
  metadata: {name: worker}
  spec:
    replicas: 24
    selector: {matchLabels: {app: worker}}
    template:
      metadata: {labels: {app: worker}}
      spec:
        containers:
        - name: worker
          image: worker:1
          resources: {requests: {cpu: 1250m}}
