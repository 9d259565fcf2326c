package kubelet_test

import (
	"slices"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/kubelet/lifecycle"
	st "k8s.io/kubernetes/pkg/scheduler/testing"

	"github.com/preadmit/preadmit/simulator/internal/apiserver"
	"github.com/preadmit/preadmit/simulator/internal/engine"
	"github.com/preadmit/preadmit/simulator/internal/kubelet"
	"github.com/preadmit/preadmit/simulator/trace"
)

// witness keeps what kubelets do.
type witness struct{ events []string }

func (w *witness) Rejected(pod *v1.Pod, verdict lifecycle.PodAdmitResult, _ []*v1.Pod, _ kubelet.Excuse) {
	w.events = append(w.events, pod.Name+" "+verdict.Reason)
}
func (w *witness) Preempted(victim *v1.Pod) { w.events = append(w.events, victim.Name+" preempted") }
func (w *witness) Note(text string)         { w.events = append(w.events, text) }

func TestAFullKubeletRejectsAnOrdinaryPodAndPreemptsForACriticalOne(t *testing.T) {
	e := engine.New(1)
	w := &witness{}
	api := apiserver.New(e)
	node := st.MakeNode().Name("n").Capacity(map[v1.ResourceName]string{"cpu": "2", "pods": "110"}).Obj()
	node.Status.Conditions = []v1.NodeCondition{{Type: v1.NodeReady, Status: v1.ConditionTrue}}
	e.Fail(api.Apply(node))
	kubelet.Start(t.Context(), e, api, kubelet.Config{Timing: trace.Timing{}.WithDefaults(), Witness: w})
	for i, name := range []string{"first", "second", "critical"} {
		pod := st.MakePod().Namespace("default").Name(name).Node("n").Req(map[v1.ResourceName]string{"cpu": "1500m"}).Obj()
		if name == "critical" {
			pod.Spec.PriorityClassName = "system-node-critical"
		}
		e.At(time.Duration(i+1)*10*time.Second, func() { e.Fail(api.CreatePod(pod)) })
	}
	if _, err := e.Run(t.Context(), time.Minute); err != nil || !slices.Equal(w.events, []string{"second OutOfcpu", "first preempted"}) {
		t.Errorf("got %q, %v", w.events, err)
	}
}
