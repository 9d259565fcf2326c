apiVersion: v2
name: preadmit
description: Keeps schedulers from binding pods that kubelets would reject
type: application
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.29.0-0"
