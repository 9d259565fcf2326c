apiVersion: v2
name: preadmit
description: Keeps schedulers from binding pods that kubelets would reject
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.34.0-0"
