package learn

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	st "k8s.io/kubernetes/pkg/scheduler/testing"

	"github.com/preadmit/preadmit/pkg/admission"
	"github.com/preadmit/preadmit/pkg/apis/config"
	"github.com/preadmit/preadmit/pkg/declared"
	"github.com/preadmit/preadmit/pkg/internal/ledger/state"
)

// flood drives a state and its memory as the ledger does. No time passes, so nothing ends by itself.
type flood struct {
	*Memory
	now time.Time
}

func newFlood(t *testing.T) *flood {
	t.Helper()
	args, err := config.Decode(nil)
	if err != nil {
		t.Fatal(err)
	}
	kubelets, err := declared.Read(args)
	if err != nil {
		t.Fatal(err)
	}
	return &flood{
		Memory: New(state.New(args, kubelets, func(*state.Node) {})),
		now:    time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC),
	}
}

func (f *flood) join(name, pool string) *node {
	capacity := map[v1.ResourceName]string{v1.ResourceCPU: "1", v1.ResourcePods: "110"}
	object := st.MakeNode().Name(name).Label("karpenter.sh/nodepool", pool).Capacity(capacity).Obj()
	before, _ := f.SetNode(object, f.now)
	f.NodeChanged(f.Nodes[name], before, f.now)
	return f.nodes[f.Nodes[name]]
}

func (f *flood) leave(n *node) {
	before := f.ForgetNode(n.Node, f.now)
	f.NodeChanged(n.Node, before, f.now)
}

func (f *flood) bind(pod *v1.Pod) {
	p := state.PodOf(pod, true)
	old := f.SetPod(p, f.now)
	f.PodBound(old, p, f.now)
}

// report delivers only the failure, and reject the pod's binding and departure too.
func (f *flood) report(pod *v1.Pod, reason, message string) {
	failed := pod.DeepCopy()
	failed.Status = v1.PodStatus{Phase: v1.PodFailed, Reason: reason, Message: admission.RejectionPrefix + message}
	f.Fail(Failure{UID: pod.UID, Node: pod.Spec.NodeName, Failure: admission.FailureOf(failed), At: f.now}, f.now)
	f.TakeFacts()
}

func (f *flood) reject(pod *v1.Pod, reason, message string) {
	f.bind(pod)
	f.PodLeft(f.ForgetPod(pod.UID, f.now), true, f.now)
	f.report(pod, reason, message)
}

func podOn(nodeName, uid string) *st.PodWrapper { return st.MakePod().UID(uid).Node(nodeName) }

func withSysctl(pod *st.PodWrapper, name string) *v1.Pod {
	pod.Spec.SecurityContext = &v1.PodSecurityContext{Sysctls: []v1.Sysctl{{Name: name}}}
	return pod.Obj()
}

func (f *flood) rejectSysctl(nodeName string, i int) {
	sysctl := fmt.Sprint("net.core.s", i)
	f.reject(withSysctl(podOn(nodeName, sysctl), sysctl), "SysctlForbidden", fmt.Sprintf("forbidden sysctl: %q not allowlisted", sysctl))
}

func outOf(resource string) string {
	return "Node didn't have enough resource: " + resource + ", requested: 600, used: 500, capacity: 1000"
}

func TestAFloodOfDistinctRejectionsFillsANodeOnlyToItsBounds(t *testing.T) {
	f := newFlood(t)
	n := f.join("n", "pool")
	for i := range 1000 {
		id := fmt.Sprint(i)
		f.rejectSysctl("n", i)
		f.reject(podOn("n", "unknown-reason-"+id).Obj(), "Reason"+id, "")
		f.reject(podOn("n", "cpu-"+id).Obj(), "OutOfcpu", outOf("cpu"))
		f.reject(podOn("n", "device-"+id).Obj(), "OutOfexample.com/d"+id, outOf("example.com/d"+id))
		f.report(podOn("n", "never-seen-"+id).Obj(), "OutOfcpu", outOf("cpu"))
		f.report(podOn("no-such-node-"+id, "stray").Obj(), "OutOfcpu", outOf("cpu"))
	}
	got := map[string]int{
		"nodes":          len(f.nodes),
		"pools":          len(f.pools),
		"lessons":        len(n.lessons),
		"pool's lessons": len(f.pools[n.Pool]),
		"departures":     len(n.departures),
		"early failures": len(n.earlyFailures),
		"unseen debts":   len(n.unseen),
	}
	want := map[string]int{
		"nodes":          1,
		"pools":          1,
		"lessons":        64,
		"pool's lessons": 64,
		"departures":     256,
		"early failures": 128,
		"unseen debts":   1, // the node has none of the devices
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestAFloodOfProofsIsBoundedToo(t *testing.T) {
	f := newFlood(t)
	n := f.join("n", "pool")
	for i := range 200 {
		sysctl := fmt.Sprint("net.core.s", i)
		f.bind(withSysctl(podOn("n", sysctl).Phase(v1.PodRunning), sysctl))
	}
	if len(n.lessons) != 64 || len(f.pools[n.Pool]) != 64 {
		t.Errorf("the node keeps %d proofs, and its pool %d", len(n.lessons), len(f.pools[n.Pool]))
	}
}

func TestPoolsThatComeAndGoLeaveOnlyTheirLatestStaticPods(t *testing.T) {
	f := newFlood(t)
	var pools []state.Pool
	for i := range 300 {
		name := fmt.Sprint("n", i)
		n := f.join(name, name)
		pools = append(pools, n.Pool)
		f.bind(podOn(name, "mirror").Name("proxy-"+name).Annotation(v1.MirrorPodAnnotationKey, "hash").Obj())
		f.rejectSysctl(name, i)
		if len(f.pools) != 1 {
			t.Fatalf("with one node, %d pools have lessons", len(f.pools))
		}
		f.leave(n)
		f.ForgetPod("mirror", f.now)
	}
	remembered := 0
	for _, pool := range pools {
		remembered += len(f.Remembered(pool))
	}
	if len(f.nodes) != 0 || len(f.pools) != 0 || remembered != 256 {
		t.Errorf("%d nodes, %d pools' lessons and %d pools' static pods are left", len(f.nodes), len(f.pools), remembered)
	}
}
