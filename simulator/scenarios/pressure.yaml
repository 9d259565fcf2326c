# Disk pressure rejects every pod that is not critical, whatever it tolerates.
# It reaches the API only with the node's next status.
#
# Expected: stock loops until the pressure ends. Plugin loses the one pod that
# comes before the node's status, and uses the node again once it has recovered.
apiVersion: preadmit.io/v1
kind: Trace
description: |
  Pods that tolerate everything come while a node is under disk pressure.
duration: 30s
timing: {nodeStatus: 5s}
---
apiVersion: v1
kind: Node
metadata:
  name: small
status:
  allocatable: {cpu: 4, memory: 16Gi}
---
apiVersion: v1
kind: Node
metadata:
  name: large
status:
  allocatable: {cpu: 64, memory: 256Gi}
---
at: 1s
kubelet: {node: large, pressure: [DiskPressure]}
---
at: 2s
apply:
  apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web}
  spec:
    replicas: 1
    selector: {matchLabels: {app: web}}
    template:
      metadata:
        labels: {app: web}
      spec:
        tolerations: [{operator: Exists}]
        containers:
        - name: web
          image: web:1
          resources: {requests: {cpu: 500m}}
---
at: 8s
patch: {kind: Deployment, name: web, with: {spec: {replicas: 12}}}
---
at: 12s
kubelet: {node: large, pressure: []}
