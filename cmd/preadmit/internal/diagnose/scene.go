package diagnose

// What the rest of a cluster shows of one rejection.

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	kubetypes "k8s.io/kubernetes/pkg/kubelet/types"

	"github.com/preadmit/preadmit/pkg/admission"
	"github.com/preadmit/preadmit/simulator/source/inventory"
	"github.com/preadmit/preadmit/simulator/trace"
)

// raceWindow is how near in time two pods must be to have raced. A new kubelet reports a rejection up to 10 s late.
const raceWindow = 15 * time.Second

type scene struct {
	nodes  map[string]*v1.Node
	podsOn map[string][]*v1.Pod
	// pinned holds the controllers whose template has a nodeName.
	pinned map[types.UID]bool
}

func newScene(cluster *inventory.Inventory) *scene {
	sc := &scene{nodes: map[string]*v1.Node{}, podsOn: map[string][]*v1.Pod{}, pinned: map[types.UID]bool{}}
	for _, item := range cluster.Items() {
		switch o := item.Object.(type) {
		case *v1.Node:
			sc.nodes[o.Name] = o
		case *v1.Pod:
			if !podutil.IsPodTerminal(o) {
				sc.podsOn[o.Spec.NodeName] = append(sc.podsOn[o.Spec.NodeName], o)
			}
		default:
			if _, spec := trace.PodOf(o); spec != nil && spec.NodeName != "" {
				sc.pinned[o.GetUID()] = true
			}
		}
	}
	return sc
}

func arrival(pod *v1.Pod) time.Time { return cmp.Or(pod.Status.StartTime, &pod.CreationTimestamp).Time }

func isDaemon(pod *v1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.Kind == "DaemonSet"
}

func nameOf(object metav1.Object) string { return object.GetNamespace() + "/" + object.GetName() }

// suspects is one cause's share of what the kubelet counted.
type suspects struct {
	cause  Cause
	what   string
	amount int64
	pods   []string
}

func (s *suspects) add(pod *v1.Pod, amount int64) {
	if amount > 0 {
		s.amount, s.pods = s.amount+amount, append(s.pods, nameOf(pod))
	}
}

// findWhoTookTheRoom sets the kubelet's count beside the pods that were on the node then and still are.
func (sc *scene) findWhoTookTheRoom(f *Finding, pod *v1.Pod) {
	format := func(amount int64) string { return Amount(f.Resource, amount) }
	f.Certainty, f.Settle = Likely, "kubectl get pods,nodes,replicasets -A -o json | preadmit explain -"
	owner := metav1.GetControllerOfNoCopy(cmp.Or(pod, &v1.Pod{}))
	switch {
	case f.Capacity == 0 && f.Resource != v1.ResourceCPU && f.Resource != v1.ResourceMemory && f.Resource != v1.ResourcePods && f.Resource != v1.ResourceEphemeralStorage:
		f.Cause, f.Evidence, f.Settle = Device, []string{"the kubelet saw none of it on its node"}, "kubectl describe node "+argument(f.Node, "NODE")
		return
	case f.Requested > f.Capacity:
		f.Cause, f.Certainty, f.Settle = TooLarge, Known, ""
		return
	case owner != nil && sc.pinned[owner.UID]:
		f.Cause, f.Certainty, f.Settle, f.Evidence = NodeName, Known, "", []string{"the template of " + owner.Kind + " " + owner.Name + " has a nodeName"}
		return
	case pod == nil || f.Node == "" || len(sc.podsOn[f.Node]) == 0:
		f.Evidence = []string{"the node's other pods are not in the input"}
		if pod != nil && len(pod.Spec.Overhead) > 0 {
			f.Cause, f.Evidence = Overhead, append(f.Evidence, "the pod has RuntimeClass overhead, as its other replicas would")
		}
		return
	}
	counted, groups := sc.sortNeighbours(f, pod)
	f.Evidence = []string{fmt.Sprintf("the pods that were on the node then, and still are, take %s", format(counted))}
	if counted == f.Used {
		f.Evidence[0] += ": just what the kubelet counted"
	}
	if missing := f.Used - counted; missing >= f.ShortBy && missing > 0 && !slices.ContainsFunc(groups, func(g *suspects) bool { return g.amount >= f.ShortBy }) {
		f.Cause = StaticPod
		f.Settle = "kubectl debug node/" + argument(f.Node, "NODE") + " -it --image=busybox -- ls /host/etc/kubernetes/manifests"
		f.Evidence = append(f.Evidence, fmt.Sprintf("the other %s is a pod that has gone since, or one that the API never showed", format(missing)))
		return
	}
	f.Settle = "preadmit replay AUDIT-LOG --policy recorded --all"
	if i := slices.IndexFunc(groups, func(g *suspects) bool { return g.amount >= f.ShortBy }); i >= 0 {
		g := groups[i]
		f.Cause, f.Evidence = g.cause, append(f.Evidence, fmt.Sprintf("%s of that is %s, without which it fits: %s", format(g.amount), g.what, some(g.pods)))
		// The arithmetic proves the double count. The others depend on an order that timestamps do not show.
		if g.cause == Overhead && counted == f.Used {
			f.Certainty, f.Settle = Known, ""
		}
	}
}

// sortNeighbours returns what the earlier pods take, and the shares that a scheduler may have missed, likeliest first.
func (sc *scene) sortNeighbours(f *Finding, pod *v1.Pod) (counted int64, _ []*suspects) {
	node := cmp.Or(sc.nodes[f.Node], &v1.Node{})
	books := admission.NewNode(node, admission.CountsOverheadTwice(node.Status.NodeInfo.KubeletVersion))
	overhead, resized := &suspects{cause: Overhead, what: "overhead counted a second time"}, &suspects{cause: Resize, what: "in pods that have been resized"}
	daemons, mirrors := &suspects{cause: DaemonSetPod, what: "in DaemonSet pods that came at the same time"}, &suspects{cause: StaticPod, what: "in static pods that were mirrored at the same time"}
	rivals := &suspects{cause: OtherScheduler, what: "in pods that another scheduler bound at the same time"}
	for _, other := range sc.podsOn[f.Node] {
		gap := arrival(pod).Sub(arrival(other))
		if gap < 0 && !kubetypes.IsMirrorPod(other) {
			continue
		}
		cost := books.Cost(admission.NewPod(other), f.Resource)
		counted += cost
		if len(other.Spec.Overhead) > 0 {
			overhead.add(other, cost-(&admission.Node{}).Cost(admission.NewPod(&v1.Pod{Spec: other.Spec}), f.Resource))
		}
		switch recent := gap < raceWindow; {
		case recent && kubetypes.IsMirrorPod(other):
			mirrors.add(other, cost)
		case recent && isDaemon(other):
			daemons.add(other, cost)
		case recent && other.Spec.SchedulerName != pod.Spec.SchedulerName:
			rivals.add(other, cost)
		case other.Generation > 1 && other.DeletionTimestamp == nil:
			resized.add(other, cost)
		}
	}
	return counted, []*suspects{overhead, daemons, rivals, mirrors, resized}
}

func (sc *scene) compareWithNode(f *Finding, pod *v1.Pod) {
	f.Certainty, f.Settle = Likely, "kubectl describe node "+argument(f.Node, "NODE")
	node := sc.nodes[f.Node]
	if pod == nil || node == nil {
		return
	}
	if f.Cause == NodeChanged {
		f.Evidence = []string{"the node allows the pod now"}
		if admission.NeedsOf(pod).CheckPlacement(node) != nil {
			f.Evidence, f.Certainty, f.Settle = []string{"the node still does not allow the pod"}, Known, ""
		}
		return
	}
	for _, other := range sc.podsOn[f.Node] {
		var books admission.Node
		if books.AddBound(admission.NewPod(other)); books.HoldsPortOf(admission.NewPod(pod)) {
			f.Evidence, f.Certainty, f.Settle = append(f.Evidence, nameOf(other)+" holds the port"), Known, ""
		}
	}
}
