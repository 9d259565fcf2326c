# On OpenShift, an annotated pod's CPU becomes another resource. A debug copy
# keeps that resource and loses the annotation, so it is refused at creation.
#
# Expected: no rejection under any policy. Both operators run beside four CPUs
# of web pods, and the debug copy never exists.
apiVersion: preadmit.io/v1
kind: Trace
description: |
  Platform pods run on reserved CPUs, and someone makes a debug copy of one.
---
apiVersion: v1
kind: Node
metadata:
  name: node
status:
  allocatable: {cpu: 4, memory: 16Gi, management.workload.openshift.io/cores: 8000}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: operator}
spec:
  replicas: 2
  selector: {matchLabels: {app: operator}}
  template:
    metadata:
      labels: {app: operator}
      annotations: {target.workload.openshift.io/management: '{"effect": "PreferredDuringScheduling"}'}
    spec:
      containers:
      - name: operator
        image: operator:1
        resources: {requests: {cpu: 1, memory: 64Mi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 4
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - name: web
        image: web:1
        resources: {requests: {cpu: 1}}
---
at: 5s
apply:
  apiVersion: v1
  kind: Pod
  metadata: {name: operator-debug}
  spec:
    containers:
    - name: operator
      image: operator:1
      resources: {limits: {management.workload.openshift.io/cores: 1000}}
