# A control: requests that a webhook rewrites are stored in the pod, so both
# sides see them.
#
# Expected: no rejection under any policy. Four of six replicas fit at their new
# size.
apiVersion: preadmit.io/v1
kind: Trace
description: |
  A vertical autoscaler raises requests from 500m to 1 CPU as pods are
  created.
---
apiVersion: preadmit.io/v1
kind: MutatingWebhook
metadata: {name: vpa}
selector: app=web
latency: 5ms..30ms
requests: {cpu: 1}
---
apiVersion: v1
kind: Node
metadata:
  name: node
status:
  allocatable: {cpu: 4, memory: 16Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 6
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - name: web
        image: web:1
        resources: {requests: {cpu: 500m}}
