# A small made-up cluster, in place of a dump.
apiVersion: v1
kind: Node
metadata:
  name: general
  labels: {karpenter.sh/nodepool: general}
  annotations: {preadmit.io/copies: "4"}
status:
  allocatable: {cpu: 7910m, memory: 30Gi}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: log-agent, namespace: kube-system}
spec:
  selector: {matchLabels: {app: log-agent}}
  template:
    metadata: {labels: {app: log-agent}}
    spec:
      priorityClassName: system-node-critical
      containers:
      - {name: agent, image: log-agent, resources: {requests: {cpu: 431m, memory: 256Mi}}}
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
      - {name: web, image: "web:1", resources: {requests: {cpu: 2500m, memory: 2Gi}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: cache}
spec:
  replicas: 2
  selector: {matchLabels: {app: cache}}
  template:
    metadata: {labels: {app: cache}}
    spec:
      containers:
      - {name: cache, image: cache, resources: {requests: {cpu: 500m, memory: 12Gi}}}
