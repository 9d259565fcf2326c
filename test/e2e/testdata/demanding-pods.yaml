# One pod must preempt and bind a volume. Another needs a device.
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 10}
---
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: local}, provisioner: kubernetes.io/no-provisioner, volumeBindingMode: WaitForFirstConsumer}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: disk}
spec: {storageClassName: local, capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], csi: {driver: absent.example.com, volumeHandle: disk}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {storageClassName: local, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: Pod
metadata: {name: volume, labels: {app: demanding}}
spec:
  schedulerName: preadmit-scheduler
  priorityClassName: high
  containers: [{name: main, image: main, resources: {requests: {cpu: 2500m}}}]
  volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
---
{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gpu}, spec: {}}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: gpus}
spec: {driver: gpu.example.com, nodeName: node, pool: {name: node, generation: 1, resourceSliceCount: 1}, devices: [{name: gpu-0}]}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata: {name: gpu}
spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu}}]}}
---
apiVersion: v1
kind: Pod
metadata: {name: device, labels: {app: demanding}}
spec:
  schedulerName: preadmit-scheduler
  containers: [{name: main, image: main}]
  resourceClaims: [{name: gpu, resourceClaimName: gpu}]
