# As sidecars, but 250m of each pod is RuntimeClass overhead. From 1.36 a kubelet
# counts that twice once the pod has a status. The scheduler places three pods at
# 2600m each; a third binding that waits for the rate limit finds two at 2850m.
#
# Expected: stock has rejections; plugin has none, and runs 12. Stock runs more
# where a third pod beats the statuses, but a kubelet restart would reject those.
apiVersion: preadmit.io/v1
kind: Trace
description: |
  18 replicas of 2600m, of which 250m is RuntimeClass overhead, are bound
  slowly to 6 nodes whose kubelets count that overhead twice.
schedulers:
- {name: secondary, qps: 3, burst: 15}
---
apiVersion: v1
kind: Node
metadata:
  name: node
  labels: {cloud.google.com/gke-nodepool: standard-8}
  annotations: {preadmit.io/copies: "6"}
status:
  allocatable: {cpu: 7910m, memory: 32Gi}
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: sandboxed}
handler: runsc
overhead: {podFixed: {cpu: 250m}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 18
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      schedulerName: secondary
      runtimeClassName: sandboxed
      initContainers:
      - name: sql-proxy
        image: sql-proxy:1
        restartPolicy: Always
        resources: {requests: {cpu: 500m}}
      containers:
      - name: web
        image: web:1
        resources: {requests: {cpu: 1850m}}
