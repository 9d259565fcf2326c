# The DaemonSet's template asks for nothing, and a LimitRange gives its pods a
# CPU.
#
# Expected: under stock an agent is sometimes rejected, or left Pending. Plugin
# keeps that CPU, and runs six replicas and both agents.
apiVersion: preadmit.io/v1
kind: Trace
description: |
  Nodes join while pods wait, and a LimitRange sets the DaemonSet's
  requests.
---
apiVersion: v1
kind: LimitRange
metadata: {name: defaults, namespace: kube-system}
spec:
  limits: [{type: Container, defaultRequest: {cpu: 1}}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent, namespace: kube-system}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata:
      labels: {app: agent}
    spec:
      containers:
      - name: agent
        image: agent:1
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 8
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
    spec:
      schedulerName: secondary
      containers:
      - name: web
        image: web:1
        resources: {requests: {cpu: 1}}
---
at: 5s
apply:
  apiVersion: v1
  kind: Node
  metadata:
    name: node
    annotations:
      preadmit.io/copies: "2"
  status:
    allocatable: {cpu: 4, memory: 16Gi}
