# The pool that plan --init found, with a made-up price, and a larger kind of node to compare.
apiVersion: preadmit.io/v1
kind: NodePool
metadata: {name: general}
selector: karpenter.sh/nodepool=general
max: 20
pricePerHour: 0.38
template:
  labels: {karpenter.sh/nodepool: general}
  allocatable: {cpu: 7910m, memory: 30Gi}
---
apiVersion: preadmit.io/v1
kind: NodePool
metadata: {name: large}
max: 10
pricePerHour: 0.68
template:
  allocatable: {cpu: 15890m, memory: 30Gi}
