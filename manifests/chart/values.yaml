# No image is published. Build the Dockerfile, and push it where your nodes can pull.
image:
  repository: preadmit
  # The chart's appVersion if empty.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# For kubectl apply. With Helm, use --create-namespace instead.
createNamespace: false

priorityClassName: system-cluster-critical
nodeSelector: {}
tolerations: []

scheduler:
  # One leads, and the other waits with its caches warm.
  replicas: 2

  # Each name is a schedulerName for pods. scoring is LeastAllocated or MostAllocated.
  profiles:
  - name: preadmit-scheduler
    scoring: LeastAllocated

  # The plugin's arguments, as in docs/plugin.md.
  args:
    mode: Enforce

  # The limit on API requests. These are upstream's defaults.
  qps: 50
  burst: 100

  # For up to 1,000 nodes and 10,000 pods; see docs/results.md.
  # GOMEMLIMIT is 90% of the memory limit.
  resources:
    requests:
      cpu: 200m
      memory: 384Mi
    limits:
      memory: 768Mi

  logLevel: 2

  # The scheduler that places these pods themselves.
  placedBy: default-scheduler
