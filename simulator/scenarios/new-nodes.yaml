# The DaemonSet controller creates its pods when a node becomes schedulable, which
# is the moment that waiting pods are bound. Three web pods take their room.
#
# Expected: stock rejects DaemonSet pods or leaves them Pending for ever; plugin
# runs every pod.
apiVersion: preadmit.io/v1
kind: Trace
description: |
  12 replicas wait for 6 new nodes, and take the room of DaemonSet pods
  that have no priority.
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
      containers:
      - name: metrics-agent
        image: metrics-agent:1
        resources: {requests: {cpu: 131m}}
---
# The nodes take a few seconds to become Ready.
at: 0s
apply:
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
