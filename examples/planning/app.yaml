# The next version of web, with twice the replicas and no downtime.
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 12
  minReadySeconds: 10
  strategy:
    rollingUpdate: {maxSurge: 25%, maxUnavailable: 0}
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
      - name: web
        image: "web:2"
        resources: {requests: {cpu: 2500m, memory: 2Gi}}
        readinessProbe: {initialDelaySeconds: 20, httpGet: {port: 8080}}
