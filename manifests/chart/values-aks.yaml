# AKS. docs/operate/managed.md says what was tried.
# A system pool often has this taint.
tolerations:
- {key: CriticalAddonsOnly, operator: Exists}
gate:
  # The chart turns off AKS's own exemption of its system pods, so it is made here.
  exemptNamespaces: [kube-system]
