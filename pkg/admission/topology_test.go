package admission

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/go-logr/logr"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/kubelet/lifecycle"

	"github.com/preadmit/preadmit/internal/cpumanagers"
)

func pinnedPod(name string, random *rand.Rand, threads int) *v1.Pod {
	pod := &v1.Pod{}
	pod.Name = name
	pod.UID = types.UID(name)
	container := func() v1.Container {
		cpu := *resource.NewQuantity(int64(threads*(1+random.IntN(3))), resource.DecimalSI)
		if random.IntN(6) == 0 {
			cpu = resource.MustParse("1500m")
		}
		list := v1.ResourceList{v1.ResourceCPU: cpu, v1.ResourceMemory: resource.MustParse("1Gi")}
		return v1.Container{Name: fmt.Sprint("c", len(pod.Spec.InitContainers)+len(pod.Spec.Containers)), Resources: v1.ResourceRequirements{Requests: list, Limits: list}}
	}
	for range random.IntN(3) {
		init := container()
		if random.IntN(2) == 0 {
			init.RestartPolicy = new(v1.ContainerRestartPolicyAlways)
		}
		pod.Spec.InitContainers = append(pod.Spec.InitContainers, init)
	}
	for range 1 + random.IntN(2) {
		pod.Spec.Containers = append(pod.Spec.Containers, container())
	}
	if random.IntN(8) == 0 {
		pod.Spec.Containers[0].Resources.Limits = nil // Burstable
	}
	return pod
}

func reportOf(managers *cpumanagers.Managers, scope string) *Topology {
	var zones []Zone
	for _, zone := range managers.Zones() {
		cpus := func(n int64) v1.ResourceList {
			return v1.ResourceList{v1.ResourceCPU: *resource.NewQuantity(n, resource.DecimalSI)}
		}
		zones = append(zones, Zone{cpus(zone[v1.ResourceCPU].Allocatable), cpus(zone[v1.ResourceCPU].Available)})
	}
	return NewTopology(scope == "pod", zones)
}

// Pods come and go on random machines. The prediction runs on from a report that is taken only now and then.
func TestTopologyAgreesWithUpstreamsManagers(t *testing.T) {
	ctx := klog.NewContext(t.Context(), logr.Discard())
	verdicts := map[string]int{}
	for seed := range uint64(400) {
		random := rand.New(rand.NewPCG(seed, 1))
		config := cpumanagers.Config{Zones: 1 + random.IntN(4), Cores: 4 + random.IntN(8), Threads: 1 + random.IntN(2), Scope: []string{"pod", "container"}[seed%2]}
		config.ReservedCPUs = config.Threads
		managers, err := cpumanagers.New(config)
		if err != nil {
			t.Fatal(err)
		}
		predicted := reportOf(managers, config.Scope)
		var running []*v1.Pod
		for i := range 12 {
			pod := pinnedPod(fmt.Sprint("p", i), random, config.Threads)
			verdict := managers.Admit(ctx, &lifecycle.PodAdmitAttributes{Pod: pod, Operation: lifecycle.AddOperation})
			verdicts[config.Scope+verdict.Reason]++
			next := predicted
			if aligned := AlignedOf(pod); predicted.Concerns(aligned) {
				next = predicted.With(aligned)
			}
			if verdict.Admit != (next != nil) {
				t.Fatalf("seed %d, %+v, pod %d %v on %v: upstream says %+v", seed, config, i, AlignedOf(pod), predicted.free, verdict)
			}
			if verdict.Admit {
				predicted = next
				running = append(running, pod)
			} else {
				managers.Release(pod)
			}
			if len(running) > 0 && random.IntN(4) == 0 {
				managers.Release(running[0])
				predicted = reportOf(managers, config.Scope)
				running = running[1:]
			}
		}
	}
	for _, kind := range []string{"pod", "container", "pod" + reasonTopology, "container" + reasonTopology} {
		if verdicts[kind] < 200 {
			t.Errorf("too few verdicts of each kind: %v", verdicts)
		}
	}
}

func TestTopologyTriesEveryOrderOfArrival(t *testing.T) {
	gpus := func(n int64) v1.ResourceList {
		return v1.ResourceList{"example.com/gpu": *resource.NewQuantity(n, resource.DecimalSI)}
	}
	pod := func(n int64) *Aligned {
		return AlignedOf(&v1.Pod{Spec: v1.PodSpec{Containers: []v1.Container{{Resources: v1.ResourceRequirements{Requests: gpus(n)}}}}})
	}
	zones := NewTopology(false, []Zone{{gpus(4), gpus(4)}, {gpus(4), gpus(2)}})
	if zones.With(pod(4)).With(pod(2)) == nil || zones.Admit(pod(4), pod(2)) == nil {
		t.Error("4 and 2 fit in that order, and only in that order")
	}
	if rejection := zones.Admit(pod(2), pod(2), pod(1), pod(1)); rejection != nil {
		t.Error("2, 2, 1 and 1 fit in any order")
	}
}
