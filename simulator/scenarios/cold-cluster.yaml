# No node is Ready until its network pod runs. A plugin that waited for nodes to
# be Ready, or held DaemonSet pods, would never let this cluster start.
#
# Expected: every pod runs under plugin. Stock can leave DaemonSet pods Pending.
apiVersion: preadmit.io/v1
kind: Trace
description: |
  A cold cluster: 3 nodes stay NotReady until their network pod runs.
---
apiVersion: v1
kind: Node
metadata:
  name: node
  labels: {cloud.google.com/gke-nodepool: standard-8}
  annotations: {preadmit.io/copies: "3", preadmit.io/ready-when: app=network}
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
metadata: {name: network, namespace: kube-system}
spec:
  selector: {matchLabels: {app: network}}
  template:
    metadata: {labels: {app: network}}
    spec:
      tolerations: [{operator: Exists}]
      containers:
      - name: network
        image: network:1
        resources: {requests: {cpu: 300m}}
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
kind: Deployment
metadata: {name: network-operator}
spec:
  replicas: 1
  selector: {matchLabels: {app: network-operator}}
  template:
    metadata: {labels: {app: network-operator}}
    spec:
      tolerations: [{operator: Exists}]
      containers:
      - name: operator
        image: operator:1
        resources: {requests: {cpu: 100m}}
---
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
