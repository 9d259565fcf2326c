# A restarted kubelet admits its running pods again. No scheduler can prevent
# that.
#
# Expected: every policy loses the pod whose label is gone, and the pod whose
# device plugin is not back after a reboot. Both are replaced.
apiVersion: preadmit.io/v1
kind: Trace
description: |
  One kubelet restarts after its node lost a label, and a GPU node reboots.
duration: 1m
---
apiVersion: v1
kind: Node
metadata:
  name: ssd
  labels: {disk: ssd}
status:
  allocatable: {cpu: 4, memory: 16Gi}
---
apiVersion: v1
kind: Node
metadata:
  name: gpu
  annotations:
    preadmit.io/device-plugins: example.com/gpu
status:
  allocatable: {cpu: 8, memory: 32Gi, example.com/gpu: 1}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: db}
spec:
  replicas: 1
  selector: {matchLabels: {app: db}}
  template:
    metadata:
      labels: {app: db}
    spec:
      nodeSelector: {disk: ssd}
      containers:
      - name: db
        image: db:1
        resources: {requests: {cpu: 500m}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: train}
spec:
  replicas: 1
  selector: {matchLabels: {app: train}}
  template:
    metadata:
      labels: {app: train}
    spec:
      containers:
      - name: train
        image: train:1
        resources: {limits: {example.com/gpu: 1}}
---
at: 5s
patch: {kind: Node, name: ssd, with: {metadata: {labels: {disk: null}}}}
---
at: 6s
patch: {kind: Node, name: gpu, with: {metadata: {labels: {disk: ssd}}}}
---
at: 10s
kubelet: {node: ssd, restart: true}
---
at: 15s
kubelet: {node: gpu, reboot: true}
