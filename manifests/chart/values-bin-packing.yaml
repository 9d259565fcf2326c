# Fill nodes before using new ones. Full nodes are where kubelets reject pods.
scheduler:
  profiles:
  - name: preadmit-scheduler
    scoring: MostAllocated
