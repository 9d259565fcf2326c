# One process places every pod, which closes the race between schedulers.
#
# The stock scheduler must stop serving default-scheduler, yet something has to
# place these pods. So rename its profile to bootstrap-scheduler; docs/operate/install.md
# has the order of steps.
scheduler:
  placedBy: bootstrap-scheduler
  profiles:
  - name: default-scheduler
    scoring: LeastAllocated
  - name: preadmit-scheduler
    scoring: LeastAllocated
