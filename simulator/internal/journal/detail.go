package journal

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	kubetypes "k8s.io/kubernetes/pkg/kubelet/types"

	"github.com/preadmit/preadmit/simulator/internal/engine"
	"github.com/preadmit/preadmit/simulator/result"
)

// chronicle collects a Detail.
type chronicle struct {
	result.Detail
	engine *engine.Engine
	pods   map[types.UID]*result.PodHistory
	nodes  map[string]*result.NodeHistory
	held   map[types.UID]result.Amount
	onNode map[string]result.Amount
}

// KeepDetail has the run fill in its Detail.
func (j *Journal) KeepDetail() {
	c := &chronicle{engine: j.engine, pods: map[types.UID]*result.PodHistory{}, nodes: map[string]*result.NodeHistory{}, held: map[types.UID]result.Amount{}, onNode: map[string]result.Amount{}}
	j.chronicle, j.Run.Detail = c, &c.Detail
	j.api.Nodes.Observe(c.onNodeChange)
	j.api.Pods.Observe(c.onPod)
}

func (c *chronicle) onNodeChange(change engine.Change[*v1.Node]) {
	node, now := change.Latest(), seconds(c.engine.Elapsed())
	if change.Old == nil {
		c.nodes[node.Name] = &result.NodeHistory{Name: node.Name, Joined: now, Requested: []result.Level{{At: now, Amount: c.onNode[node.Name]}}}
		c.Nodes = append(c.Nodes, c.nodes[node.Name])
	}
	c.nodes[node.Name].Allocatable = result.Amount{MilliCPU: node.Status.Allocatable.Cpu().MilliValue(), MemoryBytes: node.Status.Allocatable.Memory().Value()}
	if change.New == nil {
		c.nodes[node.Name].Left = &now
		delete(c.nodes, node.Name)
	}
}

func (c *chronicle) onPod(change engine.Change[*v1.Pod]) {
	pod, now := change.Latest(), seconds(c.engine.Elapsed())
	requests := result.Amount{MilliCPU: amountOf(pod, v1.ResourceCPU), MemoryBytes: amountOf(pod, v1.ResourceMemory)}
	if change.Old == nil {
		c.pods[pod.UID] = &result.PodHistory{Namespace: pod.Namespace, Name: pod.Name, Workload: workloadOf(pod), Requests: requests, Created: now}
		if !kubetypes.IsMirrorPod(pod) {
			c.Pods = append(c.Pods, c.pods[pod.UID])
		}
	}
	h := c.pods[pod.UID]
	if pod.Status.Phase == v1.PodRunning {
		h.Started = cmp.Or(h.Started, &now)
	}
	if change.New == nil || podutil.IsPodTerminal(pod) {
		h.Ended, requests = cmp.Or(h.Ended, &now), result.Amount{}
	}
	if h.Node = pod.Spec.NodeName; h.Node == "" {
		return
	}
	h.Bound = cmp.Or(h.Bound, &now)
	if was, sum := c.held[pod.UID], c.onNode[h.Node]; requests != was {
		sum = result.Amount{MilliCPU: sum.MilliCPU + requests.MilliCPU - was.MilliCPU, MemoryBytes: sum.MemoryBytes + requests.MemoryBytes - was.MemoryBytes}
		c.held[pod.UID], c.onNode[h.Node] = requests, sum
		if node := c.nodes[h.Node]; node != nil {
			node.Requested = append(node.Requested, result.Level{At: now, Amount: sum})
		}
	}
}

// noteRejection is given what the scheduler saw, which is nil if none chose the node.
func (j *Journal) noteRejection(pod *v1.Pod, rejection *result.Rejection, saw *view, others []*v1.Pod) {
	if j.chronicle == nil {
		return
	}
	if h := j.chronicle.pods[pod.UID]; h != nil {
		h.Rejected = rejection.Reason
	}
	books := result.Books{Resource: cmp.Or(rejection.Resource, v1.ResourceCPU)}
	books.Requested = amountOf(pod, books.Resource)
	if node := j.api.Nodes.Get(types.NamespacedName{Name: pod.Spec.NodeName}); node != nil {
		books.Allocatable = inMessageUnits(node.Status.Allocatable, books.Resource)
	}
	for _, other := range others {
		entry := result.Entry{Pod: engine.KeyOf(other).String(), Kubelet: new(amountOf(other, books.Resource))}
		i := slices.IndexFunc(rejection.Unseen, func(u result.Unseen) bool { return u.Pod == entry.Pod })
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
	for _, seen := range cmp.Or(saw, &view{}).pods {
		if name := engine.KeyOf(seen).String(); seen.UID != pod.UID && !slices.ContainsFunc(books.Entries, func(e result.Entry) bool { return e.Pod == name }) {
			books.Entries = append(books.Entries, result.Entry{Pod: name, Scheduler: new(amountOf(seen, books.Resource))})
		}
	}
	slices.SortFunc(books.Entries, func(a, b result.Entry) int { return cmp.Compare(a.Pod, b.Pod) })
	j.chronicle.Books = append(j.chronicle.Books, books)
}
