# EKS, with or without Auto Mode. docs/operate/managed.md says what was tried.
# Auto Mode's system pool has this taint.
tolerations:
- {key: CriticalAddonsOnly, operator: Exists}
