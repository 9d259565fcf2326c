package ledger

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/noderesources"
	st "k8s.io/kubernetes/pkg/scheduler/testing"

	"github.com/preadmit/preadmit/pkg/admission"
)

func TestNoFastPathPassesWhatThePlainOneRefuses(t *testing.T) {
	fast, calm := 0, 0
	for seed := range uint64(300) {
		w, random := newWorld(t, ""), rand.New(rand.NewPCG(seed, 0))
		node := makeNode("n").Capacity(map[v1.ResourceName]string{v1.ResourceCPU: "1", v1.ResourceMemory: "4Gi", v1.ResourcePods: "8"})
		w.longUp(node)
		drawPod := func(name string) *st.PodWrapper {
			pod := makePod(name, random.IntN(400))
			pod.Spec.Containers[0].Resources.Requests[v1.ResourceMemory] = *resource.NewQuantity(random.Int64N(1<<30), resource.BinarySI)
			switch random.IntN(6) {
			case 0:
				pod.Spec.Containers[0].Ports = []v1.ContainerPort{{HostPort: 80}}
			case 1:
				pod.Overhead(v1.ResourceList{v1.ResourceCPU: resource.MustParse("150m")})
			}
			return pod
		}
		var residents []*v1.Pod
		for step := range 30 {
			switch pod := drawPod(fmt.Sprint("pod", step)); random.IntN(20) {
			case 0, 1:
				residents = append(residents, pod.Node("n").Obj())
				w.see(pod)
			case 2:
				w.daemonSet(pod.GetName(), pod)
			case 3:
				w.see(pod.SchedulerName("other"))
			case 4:
				w.see(unschedulable(pod.SchedulerName("other"), ""))
			case 5:
				w.see(pod.Node("n"))
				w.ForgetPod(pod.GetUID(), w.now)
			default:
				w.pass(time.Duration(random.IntN(10000)) * time.Millisecond)
			}
			pod, generation := drawPod("candidate").Obj(), int64(1+len(residents))
			candidate := w.Begin(pod, admission.NewPod(pod), w.now)
			if w.StockSuffices(candidate) && len(noderesources.Fits(pod, stockView(node.Obj(), residents), nil, noderesources.ResourceRequestsOptions{})) == 0 {
				calm++
				if refusal := w.drawOwn("n", "", w.now).Judge(candidate); refusal != nil {
					t.Fatalf("seed %d, step %d: stock does not suffice: %s", seed, step, refusal.Detail())
				}
			}
			if w.SurelyFits(candidate, generation) {
				fast++
				if refusal := w.draw(View{Node: node.Obj(), Pods: slices.Values(residents)}, w.now).Judge(candidate); refusal != nil {
					t.Fatalf("seed %d, step %d: %s", seed, step, refusal.Detail())
				}
			} else if w.Recall(candidate, "n", generation) == nil {
				w.Draw(View{Node: node.Obj(), Pods: slices.Values(residents), Generation: generation}, w.now)
			}
		}
	}
	if fast < 1000 || calm < 1000 {
		t.Errorf("only %d and %d cases took the two fast paths", fast, calm)
	}
}

func stockView(node *v1.Node, pods []*v1.Pod) *framework.NodeInfo {
	info := framework.NewNodeInfo(pods...)
	info.SetNode(node)
	return info
}
