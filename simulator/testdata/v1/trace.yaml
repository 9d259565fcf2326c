# Every field of format version 1.
apiVersion: preadmit.io/v1
kind: Trace
description: A fixture.
duration: 5m
recordedFor: 2m
timing:
  watchLag: 2ms..10ms
  apiLatency: 5ms
  schedulingCycle: 1ms
  nodeReady: 2s
  kubeletStart: 1s
  mirrorPod: 50ms
  statusReport: 10ms
  podStart: 1s
  podStop: 1s
schedulers:
- {name: secondary, watchLag: 20ms, qps: 20, burst: 30, podInitialBackoffSeconds: 2, podMaxBackoffSeconds: 8}
- {name: unused, down: true}
---
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
- schedulerName: secondary
  plugins: {multiPoint: {enabled: [{name: KubeletAdmission}]}}
  pluginConfig:
  - name: KubeletAdmission
    args:
      apiVersion: kubescheduler.config.k8s.io/v1
      kind: KubeletAdmissionArgs
      maxHold: 4s
      settleTime: 2s
      daemonSetDebtTimeout: 20s
      staticPodDebtTimeout: 1m
      poolLabels: [pool]
      startupTaints: [node.kubernetes.io/not-ready]
      overheadAccounting: ByKubeletVersion
      staticPods:
      - {name: proxy, namespace: kube-system, nodeSelector: {matchLabels: {pool: a}}, requests: {cpu: 100m}, hostPorts: [{port: 10256, protocol: TCP}]}
---
apiVersion: v1
kind: Node
metadata:
  name: node
  labels: {pool: a}
  annotations: {preadmit.io/copies: "2", preadmit.io/allowed-unsafe-sysctls: net.core.somaxconn}
status: {allocatable: {cpu: 4, memory: 8Gi}}
---
apiVersion: preadmit.io/v1
kind: StaticPod
metadata: {name: proxy}
mirrorAfter: 1s
spec: {containers: [{name: c, image: c, resources: {requests: {cpu: 100m}}}]}
---
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: Namespace, metadata: {name: team}}
- {apiVersion: v1, kind: LimitRange, metadata: {name: defaults}, spec: {limits: [{type: Container, defaultRequest: {memory: 1Mi}}]}}
- {apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: sandboxed}, handler: runsc}
- {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 10}
- apiVersion: apps/v1
  kind: DaemonSet
  metadata: {name: agent, namespace: kube-system}
  spec:
    selector: {matchLabels: {app: agent}}
    template:
      metadata: {labels: {app: agent}}
      spec: {tolerations: [{operator: Exists}], containers: [{name: c, image: c}]}
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata: {name: refused, namespace: team}
  spec:
    selector: {matchLabels: {app: refused}}
    template:
      metadata: {labels: {app: refused}, annotations: {preadmit.io/refuse-creation: exceeded quota}}
      spec: {containers: [{name: c, image: c}]}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web}
  spec:
    selector: {matchLabels: {app: web}}
    template:
      metadata: {labels: {app: web}, annotations: {preadmit.io/start-after: 2s, preadmit.io/stop-after: 3s}}
      spec: {schedulerName: secondary, containers: [{name: c, image: c, resources: {requests: {cpu: 1}}}]}
- apiVersion: v1
  kind: Pod
  metadata: {name: once, annotations: {preadmit.io/run-for: 5s}}
  spec: {containers: [{name: c, image: c}]}
---
at: 1s
outcome: true
apply: {apiVersion: v1, kind: Pod, metadata: {name: huge}, spec: {containers: [{name: c, image: c, resources: {requests: {cpu: 4}}}]}}
---
at: 2s
bind: {name: huge, node: node-0, seenUpTo: 1s, reportedAt: 3s}
---
at: 3s
end: {name: huge, phase: Failed, reason: OutOfcpu, message: "Pod was rejected: Node didn't have enough resource: cpu"}
---
at: 10s
apply:
  apiVersion: v1
  kind: Node
  metadata:
    name: late
    annotations: {preadmit.io/ready-after: 1s, preadmit.io/ready-when: app=agent, preadmit.io/kubelet-start: 500ms}
  status: {allocatable: {cpu: 4, memory: 8Gi}}
---
at: 20s
patch: {kind: Deployment, namespace: default, name: web, with: {spec: {replicas: 3}}}
---
at: 30s
resize: {kind: Deployment, name: web, pod: 0, recordedAs: web-abc, containers: [{name: c, resources: {requests: {cpu: 2}}}]}
---
at: 40s
delete: {kind: Deployment, name: web, pod: 1, gracePeriodSeconds: 1}
---
at: 50s
delete: {kind: Node, name: late}
