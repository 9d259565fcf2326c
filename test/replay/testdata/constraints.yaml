# Pods of one size that differ only in what a shortcut could overlook, on nodes that change.
{apiVersion: v1, kind: Node, metadata: {name: a, labels: {topology.kubernetes.io/zone: a, disk: ssd}, annotations: {preadmit.io/copies: "70"}}, status: {allocatable: {cpu: 2, memory: 8Gi}}}
---
{apiVersion: v1, kind: Node, metadata: {name: b, labels: {topology.kubernetes.io/zone: b}, annotations: {preadmit.io/copies: "40"}},
  spec: {taints: [{key: spot, effect: PreferNoSchedule}]}, status: {allocatable: {cpu: 3, memory: 4Gi}, images: [{names: ["c:1"], sizeBytes: 900000000}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: zoneless, annotations: {preadmit.io/copies: "10"}}, status: {allocatable: {cpu: 2, memory: 8Gi}}}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 10}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: plain}, spec: {replicas: 120, selector: {matchLabels: {app: plain}}, template: {metadata: {labels: {app: plain}},
  spec: {containers: [{name: c, image: "c:1", resources: {requests: {cpu: 500m, memory: 1Gi}}}]}}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: apart}, spec: {replicas: 60, selector: {matchLabels: {app: apart}}, template: {metadata: {labels: {app: apart}},
  spec: {containers: [{name: c, image: other, resources: {requests: {cpu: 500m, memory: 1Gi}}}], affinity: {
    podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: apart}}}]},
    podAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 50, podAffinityTerm: {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: plain}}}}]}}}}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: spread}, spec: {replicas: 60, selector: {matchLabels: {app: spread}}, template: {metadata: {labels: {app: spread}},
  spec: {containers: [{name: c, image: other, resources: {requests: {cpu: 500m, memory: 1Gi}}}], tolerations: [{key: spot, operator: Exists}],
    topologySpreadConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: spread}}}]}}}}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: port}, spec: {replicas: 75, podManagementPolicy: Parallel, selector: {matchLabels: {app: port}}, template: {metadata: {labels: {app: port}},
  spec: {containers: [{name: c, image: other, ports: [{containerPort: 80, hostPort: 80}], resources: {requests: {cpu: 500m, memory: 1Gi}}}], nodeSelector: {disk: ssd}}}}}
---
{at: 20s, patch: {kind: Node, name: zoneless-0, with: {metadata: {labels: {disk: ssd}}}}}
---
{at: 21s, delete: {kind: Node, name: a-3}}
---
{at: 22s, patch: {kind: Deployment, name: plain, with: {spec: {template: {spec: {affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [
  {weight: 10, preference: {matchExpressions: [{key: disk, operator: Exists}]}}]}}}}}}}}
---
{at: 30s, apply: {apiVersion: apps/v1, kind: Deployment, metadata: {name: urgent}, spec: {replicas: 20, selector: {matchLabels: {app: urgent}}, template: {metadata: {labels: {app: urgent}},
  spec: {priorityClassName: high, containers: [{name: c, image: other, resources: {requests: {cpu: 2}}}]}}}}}
