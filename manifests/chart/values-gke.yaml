# GKE Standard. docs/operate/managed.md says what was tried.
gate:
  # GKE warns of a webhook that covers these.
  exemptNamespaces: [kube-system, kube-node-lease]
