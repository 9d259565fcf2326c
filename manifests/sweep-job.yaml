# A sweep in four shards; docs/plan/capacity.md has the steps. Set the image and the axes.
# The count after the slash in --shard must equal completions.
apiVersion: batch/v1
kind: Job
metadata:
  name: preadmit-sweep
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: sweep
        image: "preadmit:0.3.0"
        command: [/preadmit]
        args: [sweep, cluster.yaml, pools.yaml, -f, app.yaml, "--max-surge=10%,50%", --seeds=10, "--shard=$(JOB_COMPLETION_INDEX)/4"]
        workingDir: /input
        resources:
          requests: {cpu: 2, memory: 1Gi}
          limits: {cpu: 2, memory: 1Gi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: input, mountPath: /input, readOnly: true}
      volumes:
      - name: input
        configMap: {name: preadmit-sweep}
