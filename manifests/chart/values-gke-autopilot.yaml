# GKE Autopilot, where Google keeps scheduling and the nodes to itself. docs/operate/managed.md says what was tried.
scheduler:
  enabled: false
gate:
  exemptNamespaces: [kube-system, kube-node-lease]
