package promise

import (
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
)

// never is later than any event.
const never = time.Duration(1 << 62)

// node is what the API has shown of one. Its object is nil if it is not there.
type node struct {
	object *v1.Node
	// joinedAt is when it was created, and changedAt when its labels, taints or size last changed.
	joinedAt, changedAt time.Duration
	// pods has those that are bound to it and have not ended, and those that are nominated to it.
	pods map[types.UID]*pod
	// levels has what they request after each change.
	levels []level
	// unjudgedAt is when a write that no healthy leader had judged was last stored for it.
	unjudgedAt time.Duration
}

type level struct {
	at        time.Duration
	requested amounts
}

// amounts are in thousandths, by resource.
type amounts map[v1.ResourceName]int64

func (a amounts) add(other amounts) {
	for name, amount := range other {
		a[name] += amount
	}
}

// requestsOf counts a pod as the API shows it now.
func requestsOf(object *v1.Pod) amounts {
	requests := amounts{v1.ResourcePods: 1000}
	options := resourcehelper.PodResourcesOptions{UseStatusResources: true, InPlacePodLevelResourcesVerticalScalingEnabled: true}
	for name, quantity := range resourcehelper.PodRequests(object, options) {
		requests[name] = quantity.MilliValue()
	}
	return requests
}

func (n *node) allocatable(name v1.ResourceName) int64 {
	quantity := n.object.Status.Allocatable[name]
	return quantity.MilliValue()
}

// pod is the last version of one, and what each invariant keeps about it.
type pod struct {
	*v1.Pod
	requests  amounts
	createdAt time.Duration
	// on is the node that counts it, or nil.
	on *node
	verdict
	delay
	nomination
}

func (p *pod) String() string { return "pod " + p.Namespace + "/" + p.Name }

func (p *pod) isWaiting() bool {
	return p.Spec.NodeName == "" && p.DeletionTimestamp == nil && !podutil.IsPodTerminal(p.Pod)
}

// workload is the pod's controller, or the pod itself.
func (p *pod) workload() types.UID {
	if owner := metav1.GetControllerOfNoCopy(p.Pod); owner != nil {
		return owner.UID
	}
	return p.UID
}

func (c *Checker) node(name string) *node {
	if c.nodes[name] == nil {
		c.nodes[name] = &node{pods: map[types.UID]*pod{}, unjudgedAt: -never}
	}
	return c.nodes[name]
}

// SetNode takes a new or changed node.
func (c *Checker) SetNode(object *v1.Node) {
	n := c.node(object.Name)
	old := n.object
	n.object = object
	if old == nil {
		n.joinedAt = c.now
	}
	same := equality.Semantic.DeepEqual
	if old == nil || !same(old.Spec, object.Spec) || !maps.Equal(old.Labels, object.Labels) || !same(old.Status.Allocatable, object.Status.Allocatable) {
		n.changedAt = c.now
	}
}

// DeleteNode takes the name of a node that has gone.
func (c *Checker) DeleteNode(name string) { c.node(name).object = nil }

// SetPod takes a new or changed pod, which must not change afterwards.
func (c *Checker) SetPod(object *v1.Pod) {
	p := c.pod(object)
	old := p.Pod
	p.Pod = object
	p.requests = requestsOf(object)
	c.followDelay(p, old) // before the pod itself takes the room that it waited for
	c.file(p)
	c.checkAdmission(p, old)
	c.followLeftovers(p, old)
}

// DeletePod takes the UID of a pod that has gone.
func (c *Checker) DeletePod(uid types.UID) {
	p := c.pods[uid]
	if p == nil {
		return
	}
	ended := *p.Pod
	ended.Status = v1.PodStatus{Phase: v1.PodSucceeded}
	c.SetPod(&ended)
	delete(c.pods, uid)
	if key := keyOf(p.Pod); c.byName[key] == p {
		delete(c.byName, key)
	}
}

// pod makes a record, with no version yet, for a pod that is being created.
func (c *Checker) pod(object *v1.Pod) *pod {
	if c.pods[object.UID] == nil {
		c.pods[object.UID] = &pod{}
		c.byName[keyOf(object)] = c.pods[object.UID]
	}
	return c.pods[object.UID]
}

func keyOf(object *v1.Pod) types.NamespacedName {
	return types.NamespacedName{Namespace: object.Namespace, Name: object.Name}
}

// file moves a pod to the node that now counts it.
func (c *Checker) file(p *pod) {
	if p.on != nil {
		delete(p.on.pods, p.UID)
		c.recount(p.on)
		p.on = nil
	}
	nodeName := p.Spec.NodeName
	if nodeName == "" {
		nodeName = p.Status.NominatedNodeName
	}
	if nodeName != "" && !podutil.IsPodTerminal(p.Pod) {
		p.on = c.node(nodeName)
		p.on.pods[p.UID] = p
		c.recount(p.on)
	}
}

func (c *Checker) recount(n *node) {
	requested := amounts{}
	for _, p := range n.pods {
		requested.add(p.requests)
	}
	// A level that lasted no time was never seen.
	if last := len(n.levels) - 1; last >= 0 && n.levels[last].at == c.now {
		n.levels = slices.Delete(n.levels, last, last+1)
	}
	n.levels = append(n.levels, level{at: c.now, requested: requested})
}
