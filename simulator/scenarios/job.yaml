# A rejection counts against a Job's backoffLimit, though no container ran.
#
# Expected: under stock the Job fails. Under plugin it completes.
apiVersion: preadmit.io/v1
kind: Trace
description: |
  A Linux Job with no node selector meets a Windows node.
---
apiVersion: v1
kind: Node
metadata:
  name: linux
status:
  allocatable: {cpu: 4, memory: 16Gi}
---
apiVersion: v1
kind: Node
metadata:
  name: windows
status:
  allocatable: {cpu: 64, memory: 256Gi}
  nodeInfo: {operatingSystem: windows}
---
apiVersion: batch/v1
kind: Job
metadata: {name: report}
spec:
  completions: 3
  backoffLimit: 2
  template:
    metadata:
      labels: {app: report}
      annotations: {preadmit.io/run-for: 5s}
    spec:
      os: {name: linux}
      restartPolicy: Never
      containers:
      - name: report
        image: report:1
        resources: {requests: {cpu: 500m}}
