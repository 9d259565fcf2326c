# Ignore forgives each timeout, but together they outlast the API server's
# deadline of 34 s.
#
# Expected: no pod of web is ever created, under any policy. The pod of batch
# meets only one webhook, and is 20 s late.
apiVersion: preadmit.io/v1
kind: Trace
description: |
  Two webhooks with failurePolicy: Ignore hang for their whole timeout.
duration: 2m
---
apiVersion: preadmit.io/v1
kind: MutatingWebhook
metadata: {name: mesh}
latency: 1h
timeoutSeconds: 20
failurePolicy: Ignore
---
apiVersion: preadmit.io/v1
kind: MutatingWebhook
metadata: {name: vpa}
selector: app=web
latency: 1h
timeoutSeconds: 20
failurePolicy: Ignore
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
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - name: web
        image: web:1
        resources: {requests: {cpu: 500m}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: batch}
spec:
  replicas: 1
  selector: {matchLabels: {app: batch}}
  template:
    metadata:
      labels: {app: batch}
    spec:
      containers:
      - name: batch
        image: batch:1
        resources: {requests: {cpu: 500m}}
