# The price of a wrong prediction. The plugin keeps room for DaemonSet pods that
# the API server will never create, and only for 5 s once their controller has failed.
#
# Expected: no rejection, and all 6 run under both policies. Under plugin the last
# two start 5 s later.
apiVersion: preadmit.io/v1
kind: Trace
description: |
  Two nodes join a cluster with a DaemonSet whose pods can never be created.
  Room kept for them must be given back.
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: log-agent, namespace: kube-system}
spec:
  selector: {matchLabels: {app: log-agent}}
  template:
    metadata:
      labels: {app: log-agent}
      annotations: {preadmit.io/refuse-creation: exceeded quota}
    spec:
      containers:
      - name: log-agent
        image: log-agent:1
        resources: {requests: {cpu: 500m}}
---
at: 0s
apply:
  apiVersion: v1
  kind: Node
  metadata:
    name: node
    labels: {cloud.google.com/gke-nodepool: standard-8}
    annotations: {preadmit.io/copies: "2"}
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
        schedulerName: secondary
        containers:
        - name: web
          image: web:1
          resources: {requests: {cpu: 2500m}}
