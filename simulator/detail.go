package simulator

import (
	"cmp"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	kubetypes "k8s.io/kubernetes/pkg/kubelet/types"
	"k8s.io/utils/ptr"

	"github.com/preadmit/preadmit/internal/marks"
	"github.com/preadmit/preadmit/simulator/internal/apiserver"
	"github.com/preadmit/preadmit/simulator/internal/engine"
	"github.com/preadmit/preadmit/simulator/trace"
)

// Detail is the course of a run. Times are seconds since its start.
type Detail struct {
	// Pods are in order of creation, without mirror pods and preadmit's own.
	Pods  []*PodHistory
	Nodes []*NodeHistory
	// RolloutAt is when the rollout starts.
	RolloutAt float64
	// Books has an entry for each of the run's Rejections.
	Books []Books
}

// Amount is CPU and memory.
type Amount struct{ MilliCPU, MemoryBytes int64 }

// PodHistory is one pod's life. A time that never came is nil.
type PodHistory struct {
	Namespace, Name, Workload, Node string
	// Requests are as at its creation.
	Requests              Amount
	Created               float64
	Bound, Started, Ended *float64
	// Available is when it became ready, and Unavailable when it stopped being so or was deleted.
	Available, Unavailable *float64
	// Rejected is its kubelet's reason, if there was one.
	Rejected string
}

// NodeHistory is one node's life.
type NodeHistory struct {
	Name, Zone string
	// PricePerHour is that of its pool, if it has one.
	PricePerHour *float64
	Allocatable  Amount
	Joined       float64
	Left         *float64
	// Requested is the sum over the pods that the API shows on it, after each change.
	Requested []Level
}

// Level holds from a time until the next.
type Level struct {
	At float64
	Amount
}

// Books sets what a scheduler and a kubelet counted on a node side by side, in
// the rejection's resource, or else in CPU.
type Books struct {
	Resource               v1.ResourceName
	Allocatable, Requested int64
	Entries                []Entry
}

// Entry is one other pod. An amount is nil where that side did not see it.
type Entry struct {
	Pod                string
	Scheduler, Kubelet *int64
}

// chronicle collects a Detail.
type chronicle struct {
	Detail
	engine *engine.Engine
	trace  *trace.Trace
	pods   map[types.UID]*PodHistory
	nodes  map[string]*NodeHistory
	held   map[types.UID]Amount
	onNode map[string]Amount
}

func (j *journal) keepDetail() {
	c := &chronicle{engine: j.engine, trace: j.usage.trace, pods: map[types.UID]*PodHistory{}, nodes: map[string]*NodeHistory{}, held: map[types.UID]Amount{}, onNode: map[string]Amount{}}
	start, _ := c.trace.Rollout()
	j.chronicle, j.run.Detail, c.RolloutAt = c, &c.Detail, seconds(time.Duration(start))
	j.api.Nodes.Observe(c.onNodeChange)
	j.api.Pods.Observe(c.onPod)
}

func (c *chronicle) onNodeChange(change engine.Change[*v1.Node]) {
	node, now := change.Latest(), seconds(c.engine.Elapsed())
	if change.Old == nil {
		c.nodes[node.Name] = &NodeHistory{Name: node.Name, Joined: now, Requested: []Level{{now, c.onNode[node.Name]}}, Zone: node.Labels[v1.LabelTopologyZone]}
		if i := c.trace.PoolOf(node); i >= 0 {
			c.nodes[node.Name].PricePerHour = c.trace.Pools[i].PricePerHour
		}
		c.Nodes = append(c.Nodes, c.nodes[node.Name])
	}
	c.nodes[node.Name].Allocatable = Amount{node.Status.Allocatable.Cpu().MilliValue(), node.Status.Allocatable.Memory().Value()}
	if change.New == nil {
		c.nodes[node.Name].Left = &now
		delete(c.nodes, node.Name)
	}
}

func (c *chronicle) onPod(change engine.Change[*v1.Pod]) {
	pod, now := change.Latest(), seconds(c.engine.Elapsed())
	requests := Amount{amountOf(pod, v1.ResourceCPU), amountOf(pod, v1.ResourceMemory)}
	if change.Old == nil {
		c.pods[pod.UID] = &PodHistory{Namespace: pod.Namespace, Name: pod.Name, Workload: workloadOf(pod), Requests: requests, Created: now}
		if !kubetypes.IsMirrorPod(pod) && !marks.IsStandIn(pod) {
			c.Pods = append(c.Pods, c.pods[pod.UID])
		}
	}
	h := c.pods[pod.UID]
	if pod.Status.Phase == v1.PodRunning {
		h.Started = cmp.Or(h.Started, &now)
	}
	if apiserver.IsAvailable(change.New) {
		h.Available = cmp.Or(h.Available, &now)
	} else if h.Available != nil {
		h.Unavailable = cmp.Or(h.Unavailable, &now)
	}
	if change.New == nil || podutil.IsPodTerminal(pod) {
		h.Ended, requests = cmp.Or(h.Ended, &now), Amount{}
	}
	if h.Node = pod.Spec.NodeName; h.Node == "" {
		return
	}
	h.Bound = cmp.Or(h.Bound, &now)
	if was, sum := c.held[pod.UID], c.onNode[h.Node]; requests != was {
		sum = Amount{sum.MilliCPU + requests.MilliCPU - was.MilliCPU, sum.MemoryBytes + requests.MemoryBytes - was.MemoryBytes}
		c.held[pod.UID], c.onNode[h.Node] = requests, sum
		if node := c.nodes[h.Node]; node != nil {
			node.Requested = append(node.Requested, Level{now, sum})
		}
	}
}

// noteRejection is given what the scheduler saw, which is nil if none chose the node.
func (j *journal) noteRejection(pod *v1.Pod, rejection *Rejection, saw *view, others []*v1.Pod) {
	if j.chronicle == nil {
		return
	}
	if h := j.chronicle.pods[pod.UID]; h != nil {
		h.Rejected, h.Ended = rejection.Reason, new(rejection.AtSeconds)
	}
	books := Books{Resource: cmp.Or(rejection.Resource, v1.ResourceCPU)}
	books.Requested = amountOf(pod, books.Resource)
	if node := j.api.Nodes.Get(types.NamespacedName{Name: pod.Spec.NodeName}); node != nil {
		books.Allocatable = inMessageUnits(node.Status.Allocatable, books.Resource)
	}
	for _, other := range others {
		entry := Entry{Pod: engine.KeyOf(other).String(), Kubelet: new(amountOf(other, books.Resource))}
		i := slices.IndexFunc(rejection.Unseen, func(u Unseen) bool { return u.Pod == entry.Pod })
		switch {
		case saw == nil:
		case i >= 0 && rejection.Unseen[i].Amount > 0 && rejection.Unseen[i].Amount < *entry.Kubelet:
			entry.Scheduler = new(*entry.Kubelet - rejection.Unseen[i].Amount)
		case i < 0 && j.asSeen(other, pod, saw) != nil:
			entry.Scheduler = new(amountOf(j.asSeen(other, pod, saw), books.Resource))
		}
		books.Entries = append(books.Entries, entry)
	}
	// The scheduler may also have counted pods that the kubelet had not met, or had let go.
	// A recorded one must have seen those go that would have kept it from choosing the node.
	free := books.Allocatable - books.Requested
	for _, entry := range books.Entries {
		free -= ptr.Deref(entry.Scheduler, 0)
	}
	for _, seen := range cmp.Or(saw, &view{}).pods {
		name, amount := engine.KeyOf(seen).String(), amountOf(seen, books.Resource)
		if seen.UID != pod.UID && !slices.ContainsFunc(books.Entries, func(e Entry) bool { return e.Pod == name }) && (!saw.estimated || amount <= free) {
			books.Entries, free = append(books.Entries, Entry{Pod: name, Scheduler: &amount}), free-amount
		}
	}
	slices.SortFunc(books.Entries, func(a, b Entry) int { return cmp.Compare(a.Pod, b.Pod) })
	j.chronicle.Books = append(j.chronicle.Books, books)
}
