# The gate alone, for clusters whose schedulers stay as they are.
scheduler:
  enabled: false
