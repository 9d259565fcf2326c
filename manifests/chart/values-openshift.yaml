# OpenShift. docs/operate/managed.md says what was tried.
gate:
  # Installers create the control plane's pods here with a nodeName, and nothing should stand in their way.
  exemptNamespaces: [openshift-etcd, openshift-kube-apiserver, openshift-kube-controller-manager, openshift-kube-scheduler]
