# The scheduler alone, for clusters that allow no webhook. It protects only the pods that name it.
gate:
  enabled: false
