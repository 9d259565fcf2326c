# Without surge, a DaemonSet update deletes a node's pod before it creates the
# next. A waiting pod is woken by the deletion, and fits the gap.
#
# Expected: under stock, the new DaemonSet pod is rejected or left Pending. Plugin
# keeps its room.
apiVersion: preadmit.io/v1
kind: Trace
description: |
  A waiting pod takes the room of a DaemonSet pod in the gap of an update.
---
apiVersion: v1
kind: Node
metadata:
  name: node
  labels: {cloud.google.com/gke-nodepool: standard-8}
  annotations: {preadmit.io/copies: "2"}
status:
  allocatable: {cpu: 7910m, memory: 32Gi}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: log-agent, namespace: kube-system}
spec:
  selector: {matchLabels: {app: log-agent}}
  template:
    metadata: {labels: {app: log-agent}}
    spec:
      containers:
      - name: log-agent
        image: log-agent:1
        resources: {requests: {cpu: 500m}}
---
at: 5s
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
        schedulerName: secondary
        containers:
        - name: web
          image: web:1
          resources: {requests: {cpu: 2500m}}
---
at: 15s
patch:
  kind: DaemonSet
  namespace: kube-system
  name: log-agent
  with:
    spec: {template: {spec: {containers: [{name: log-agent, image: log-agent:2}]}}}
