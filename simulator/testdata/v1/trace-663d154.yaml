apiVersion: preadmit.io/v1
description: A pool grows under load, loses a node and is upgraded.
duration: 20m0s
kind: Trace
notes:
- 'nodes in no pool stay, and are left out of pools'' sizes and prices: 1, such as
  spare'
startsAt: "2030-06-01T00:00:00Z"
unmodelled:
- kind: Widget
  name: unknown
  what: it seems to make pods, which are not counted; a WorkloadMapping can say where
    its replicas and template are
---
apiVersion: preadmit.io/v1
kind: NodePool
max: 6
metadata:
  name: general
min: 0
pricePerHour: 0.38
selector: pool=general
template:
  allocatable:
    cpu: "4"
    memory: 16Gi
    pods: "110"
  labels:
    pool: general
---
apiVersion: v1
kind: Node
metadata:
  labels:
    pool: general
  name: general-0
spec: {}
status:
  allocatable:
    cpu: "4"
    memory: 16Gi
    pods: "110"
  daemonEndpoints:
    kubeletEndpoint:
      Port: 0
  nodeInfo:
    architecture: ""
    bootID: ""
    containerRuntimeVersion: ""
    kernelVersion: ""
    kubeProxyVersion: ""
    kubeletVersion: ""
    machineID: ""
    operatingSystem: ""
    osImage: ""
    systemUUID: ""
---
apiVersion: v1
kind: Node
metadata:
  labels:
    pool: general
  name: general-1
spec: {}
status:
  allocatable:
    cpu: "4"
    memory: 16Gi
    pods: "110"
  daemonEndpoints:
    kubeletEndpoint:
      Port: 0
  nodeInfo:
    architecture: ""
    bootID: ""
    containerRuntimeVersion: ""
    kernelVersion: ""
    kubeProxyVersion: ""
    kubeletVersion: ""
    machineID: ""
    operatingSystem: ""
    osImage: ""
    systemUUID: ""
---
apiVersion: v1
kind: Node
metadata:
  labels:
    pool: spare
  name: spare
spec: {}
status:
  allocatable:
    cpu: "1"
    memory: 16Gi
    pods: "110"
  daemonEndpoints:
    kubeletEndpoint:
      Port: 0
  nodeInfo:
    architecture: ""
    bootID: ""
    containerRuntimeVersion: ""
    kernelVersion: ""
    kubeProxyVersion: ""
    kubeletVersion: ""
    machineID: ""
    operatingSystem: ""
    osImage: ""
    systemUUID: ""
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: default
spec:
  progressDeadlineSeconds: 600
  replicas: 2
  revisionHistoryLimit: 10
  selector:
    matchLabels:
      app: web
  strategy:
    rollingUpdate:
      maxSurge: 25%
      maxUnavailable: 25%
    type: RollingUpdate
  template:
    metadata:
      labels:
        app: web
    spec:
      containers:
      - image: web
        imagePullPolicy: Always
        name: web
        resources:
          requests:
            cpu: 1500m
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
      dnsPolicy: ClusterFirst
      restartPolicy: Always
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 30
status: {}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: web
  namespace: default
spec:
  maxReplicas: 5
  metrics:
  - resource:
      name: cpu
      target:
        averageUtilization: 50
        type: Utilization
    type: Resource
  minReplicas: 2
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: web
status:
  currentMetrics: null
  desiredReplicas: 0
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: web
  namespace: default
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app: web
status:
  currentHealthy: 0
  desiredHealthy: 0
  disruptionsAllowed: 0
  expectedPods: 0
---
at: 10s
load:
  name: web
  total:
    cpu: "30"
---
at: 3m0s
lose:
  deleteAfter: 1m0s
  selector: pool=spare
---
at: 5m0s
upgrade:
  maxSurge: 1
  selector: pool=general
