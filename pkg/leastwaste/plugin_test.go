package leastwaste_test

import (
	"testing"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	st "k8s.io/kubernetes/pkg/scheduler/testing"

	"github.com/preadmit/preadmit/pkg/gpus"
	"github.com/preadmit/preadmit/pkg/leastwaste"
)

type plugin interface {
	fwk.PreScorePlugin
	fwk.ScorePlugin
	ChooseGPU(gpus.Request, *gpus.Node) int
}

// handle serves only a snapshot.
type handle struct {
	fwk.Handle
	snapshot *cache.Snapshot
}

func (h handle) SnapshotSharedLister() fwk.SharedLister { return h.snapshot }

func podOn(node, cpu, gpuCount string) *v1.Pod {
	requests := map[v1.ResourceName]string{v1.ResourceCPU: cpu, gpus.ResourceGPU: gpuCount}
	return st.MakePod().Node(node).Req(requests).Obj()
}

// rank scores a pod on the nodes a and b, which each have 16 CPUs and 4 GPUs.
func rank(t *testing.T, workload map[gpus.Request]int, running []*v1.Pod, pod *v1.Pod) (plugin, map[string]int64) {
	t.Helper()
	size := map[v1.ResourceName]string{v1.ResourceCPU: "16", v1.ResourcePods: "110", gpus.ResourceGPU: "4"}
	snapshot := cache.NewSnapshot(running, []*v1.Node{
		st.MakeNode().Name("a").Capacity(size).Obj(),
		st.MakeNode().Name("b").Capacity(size).Obj(),
	})
	made, err := leastwaste.NewFactory(workload)(t.Context(), nil, handle{snapshot: snapshot})
	if err != nil {
		t.Fatal(err)
	}
	p := made.(plugin)
	nodes, err := snapshot.List()
	if err != nil {
		t.Fatal(err)
	}

	state := framework.NewCycleState()
	if status := p.PreScore(t.Context(), state, pod, nodes); !status.IsSuccess() {
		t.Fatal(status)
	}
	var scores fwk.NodeScoreList
	for _, node := range nodes {
		score, status := p.Score(t.Context(), state, pod, node)
		if !status.IsSuccess() {
			t.Fatal(status)
		}
		scores = append(scores, fwk.NodeScore{Name: node.Node().Name, Score: score})
	}
	if status := p.ScoreExtensions().NormalizeScore(t.Context(), state, pod, scores); !status.IsSuccess() {
		t.Fatal(status)
	}
	byName := map[string]int64{}
	for _, score := range scores {
		byName[score.Name] = score.Score
	}
	return p, byName
}

func TestScores(t *testing.T) {
	wholeNodes := map[gpus.Request]int{
		{MilliCPU: 1000, GPUs: 1, MilliPerGPU: gpus.WholeGPU}: 1,
		{MilliCPU: 4000, GPUs: 4, MilliPerGPU: gpus.WholeGPU}: 5,
	}
	tests := []struct {
		name     string
		workload map[gpus.Request]int
		running  []*v1.Pod
		pod      *v1.Pod
		a, b     int64
	}{
		{name: "equal nodes both get the top score", pod: podOn("", "1", "1"), a: 100, b: 100},
		{name: "an idle node is kept for large pods", workload: wholeNodes, running: []*v1.Pod{podOn("b", "1", "1")}, pod: podOn("", "1", "1"), b: 100},
		{name: "a pod without GPUs leaves the CPU that free GPUs will need", running: []*v1.Pod{podOn("a", "4", "4"), podOn("b", "4", "1")}, pod: podOn("", "11", "0"), a: 100},
		{name: "with no GPU pods, the fuller node wins", running: []*v1.Pod{podOn("b", "4", "0")}, pod: podOn("", "1", "0"), b: 100},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			_, scores := rank(t, test.workload, test.running, test.pod)
			if scores["a"] != test.a || scores["b"] != test.b {
				t.Errorf("got %v, want a:%d b:%d", scores, test.a, test.b)
			}
		})
	}
}

func TestASharingPodLeavesRoomThatOthersCanUse(t *testing.T) {
	workload := map[gpus.Request]int{{GPUs: 1, MilliPerGPU: 500}: 100}
	p, _ := rank(t, workload, nil, podOn("", "1", "1"))
	// The tighter GPU would be left with 200, which no pod of the workload fits.
	node := &gpus.Node{FreeGPUs: []int{500, 800}}
	if got := p.ChooseGPU(gpus.Request{GPUs: 1, MilliPerGPU: 300}, node); got != 1 {
		t.Errorf("chose GPU %d, want 1", got)
	}
}
