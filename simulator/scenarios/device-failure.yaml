# A broken device plugin can leave its devices in allocatable. The node stays
# empty, and so always scores best.
#
# Expected: stock loops. Plugin loses one pod, and a probe after 30 s. The next
# probe finds the plugin mended, and every pod runs.
apiVersion: preadmit.io/v1
kind: Trace
description: |
  A GPU plugin fails every allocation for a minute.
duration: 2m
---
apiVersion: v1
kind: Node
metadata:
  name: gpu
  annotations:
    preadmit.io/copies: "2"
    preadmit.io/device-plugins: example.com/gpu
status:
  allocatable: {cpu: 8, memory: 32Gi, example.com/gpu: 1}
---
at: 0s
kubelet: {node: gpu-0, devices: {example.com/gpu: Failing}}
---
at: 1s
apply:
  apiVersion: apps/v1
  kind: Deployment
  metadata: {name: train}
  spec:
    replicas: 2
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
at: 1m
kubelet: {node: gpu-0, devices: {example.com/gpu: Healthy}}
