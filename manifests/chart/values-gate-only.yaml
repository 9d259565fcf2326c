# The gate alone, for clusters whose schedulers stay as they are. It starts in mode Audit.
scheduler:
  enabled: false
gate:
  enabled: true
