# A small cluster after a rollout, in the form that kubectl get -o yaml prints.
apiVersion: v1
items:
- apiVersion: v1
  kind: Node
  metadata:
    creationTimestamp: '2030-01-02T10:00:05Z'
    labels: {karpenter.sh/nodepool: general, kubernetes.io/os: linux}
    name: node-a
    uid: uid-1
  status:
    allocatable: {cpu: 7910m, memory: 32Gi, pods: '110'}
    conditions:
    - {lastTransitionTime: '2030-01-02T10:00:08Z', status: 'True', type: Ready}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {creationTimestamp: '2030-01-01T10:00:00Z', name: web, namespace: default, uid: uid-2}
  spec:
    replicas: 2
    selector:
      matchLabels: {app: web}
    template:
      metadata:
        labels: {app: web}
      spec:
        containers:
        - env:
          - {name: PASSWORD, value: s3cret}
          image: web:2
          name: main
          resources:
            requests: {cpu: 2500m}
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    creationTimestamp: '2030-01-02T10:00:00Z'
    name: web-new
    namespace: default
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: Deployment, name: web, uid: uid-2}
    uid: uid-3
  spec:
    replicas: 2
    selector:
      matchLabels: {app: web}
    template:
      metadata:
        labels: {app: web, pod-template-hash: new}
      spec:
        containers:
        - env:
          - {name: PASSWORD, value: s3cret}
          image: web:2
          name: main
          resources:
            requests: {cpu: 2500m}
- apiVersion: apps/v1
  kind: DaemonSet
  metadata: {creationTimestamp: '2030-01-01T10:00:00Z', name: agent, namespace: kube-system, uid: uid-4}
  spec:
    selector:
      matchLabels: {app: agent}
    template:
      metadata:
        labels: {app: agent}
      spec:
        containers:
        - env:
          - {name: PASSWORD, value: s3cret}
          image: agent:1
          name: main
          resources:
            requests: {cpu: 431m}
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2030-01-02T10:00:08Z'
    labels: {app: agent, pod-template-generation: '1'}
    name: agent-x
    namespace: kube-system
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: DaemonSet, name: agent, uid: uid-4}
    uid: uid-5
  spec:
    containers:
    - env:
      - {name: PASSWORD, value: s3cret}
      image: agent:1
      name: main
      resources:
        requests: {cpu: 431m}
    nodeName: node-a
  status:
    conditions:
    - {lastTransitionTime: '2030-01-02T10:00:09Z', status: 'True', type: Ready}
    phase: Running
    startTime: '2030-01-02T10:00:08Z'
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2030-01-02T10:00:00Z'
    labels: {app: web, pod-template-hash: new}
    name: web-new-a
    namespace: default
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: ReplicaSet, name: web-new, uid: uid-3}
    uid: uid-6
  spec:
    containers:
    - env:
      - {name: PASSWORD, value: s3cret}
      image: web:2
      name: main
      resources:
        requests: {cpu: 2500m}
    nodeName: node-a
  status:
    conditions:
    - {lastTransitionTime: '2030-01-02T10:00:09Z', status: 'True', type: Ready}
    phase: Running
    startTime: '2030-01-02T10:00:08Z'
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2030-01-02T10:00:00Z'
    labels: {app: web, pod-template-hash: new}
    name: web-new-b
    namespace: default
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: ReplicaSet, name: web-new, uid: uid-3}
    uid: uid-7
  spec:
    containers:
    - env:
      - {name: PASSWORD, value: s3cret}
      image: web:2
      name: main
      resources:
        requests: {cpu: 2500m}
    nodeName: node-a
  status:
    conditions:
    - {lastTransitionTime: '2030-01-02T10:00:09Z', status: 'True', type: Ready}
    phase: Running
    startTime: '2030-01-02T10:00:08Z'
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: '2030-01-02T10:00:00Z'
    labels: {app: web, pod-template-hash: new}
    name: web-new-c
    namespace: default
    ownerReferences:
    - {apiVersion: apps/v1, controller: true, kind: ReplicaSet, name: web-new, uid: uid-3}
    uid: uid-8
  spec:
    containers:
    - env:
      - {name: PASSWORD, value: s3cret}
      image: web:2
      name: main
      resources:
        requests: {cpu: 2500m}
    nodeName: node-a
  status: {message: 'Pod was rejected: Node didn''t have enough resource: cpu, requested: 2500, used: 5431, capacity: 7910', phase: Failed, reason: OutOfcpu,
    startTime: '2030-01-02T10:00:08Z'}
- apiVersion: v1
  involvedObject: {kind: Pod, name: web-new-c, namespace: default}
  kind: Event
  message: 'Node didn''t have enough resource: cpu, requested: 2500, used: 5431, capacity: 7910'
  metadata: {creationTimestamp: '2030-01-02T10:00:08Z', name: web-new-c.1, namespace: default, uid: uid-9}
  reason: OutOfcpu
- apiVersion: v1
  kind: Service
  metadata: {creationTimestamp: '2030-01-01T10:00:00Z', name: web, namespace: default, uid: uid-2}
kind: List
