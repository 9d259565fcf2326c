# A control: stock schedulers read a node's declared features too.
#
# Expected: no rejection under any policy. Both pods run on the node that
# declares the feature.
apiVersion: preadmit.io/v1
kind: Trace
description: |
  Only the smaller of two nodes can restart all of a pod's containers at
  once.
duration: 20s
---
apiVersion: v1
kind: Node
metadata:
  name: declares
status:
  allocatable: {cpu: 4, memory: 16Gi}
  declaredFeatures: [RestartAllContainersOnContainerExits]
---
apiVersion: v1
kind: Node
metadata:
  name: silent
status:
  allocatable: {cpu: 64, memory: 256Gi}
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
        restartPolicy: Never
        restartPolicyRules:
        - {action: RestartAllContainers, exitCodes: {operator: In, values: [42]}}
