package shortcut

// Whenever a pod changes, upstream's cache computes its requests again and copies its whole node. podCache wraps
// that cache, and keeps most pods to itself, adding them straight to the snapshot. Upstream still gets the
// nodes, the pods with affinity to other pods, and the pods with host ports, for which the order of events
// matters.

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	internalcache "k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"
)

type podCache struct {
	internalcache.Cache
	costs  costs
	pods   map[types.UID]*cachedPod
	byNode map[string]*lodging
	// changed names the nodes that changed since the last snapshot. anyNode is set if a Node object changed, and not
	// only its pods.
	changed []string
	anyNode bool
	// updated is called with changed and anyNode, once the snapshot shows the changes.
	updated func(changed []string, anyNode bool)
}

type cachedPod struct {
	framework.PodInfo
	assumed bool
}

// lodging is the pods that podCache keeps for one node: those it has now, and those that a generation of the
// snapshot shows.
type lodging struct {
	now, shown []*cachedPod
	generation int64
}

// isUpstreams reports whether a pod is left to upstream's cache.
func isUpstreams(pod *v1.Pod) bool {
	return affinityToPods(pod) != nil || len(schedutil.GetHostPorts(pod)) > 0
}

// markChanged notes that the pod's node must be refreshed in the next snapshot.
func (c *podCache) markChanged(pod *v1.Pod) {
	c.changed = append(c.changed, pod.Spec.NodeName)
}

// put adds a pod, or replaces its last version.
func (c *podCache) put(pod *v1.Pod, assumed bool) {
	if old := c.pods[pod.UID]; old != nil && c.costs.countAlike(old.Pod, pod) {
		old.Pod = pod
		old.assumed = assumed
		return
	}
	c.remove(pod)
	c.markChanged(pod)
	name := pod.Spec.NodeName
	entry := &cachedPod{c.costs.infoOf(pod), assumed}
	if c.byNode[name] == nil {
		c.byNode[name] = &lodging{}
	}
	c.pods[pod.UID] = entry
	c.byNode[name].now = append(c.byNode[name].now, entry)
}

func (c *podCache) remove(pod *v1.Pod) {
	if old := c.pods[pod.UID]; old != nil {
		c.markChanged(old.Pod)
		on := c.byNode[old.Pod.Spec.NodeName]
		on.now = slices.DeleteFunc(on.now, func(other *cachedPod) bool { return other == old })
		delete(c.pods, pod.UID)
	}
}

func (c *podCache) AssumePod(l klog.Logger, pod *v1.Pod) error {
	if isUpstreams(pod) {
		c.markChanged(pod)
		return c.Cache.AssumePod(l, pod)
	}
	if c.pods[pod.UID] != nil {
		return fmt.Errorf("pod %v is placed already", klog.KObj(pod))
	}
	c.put(pod, true)
	return nil
}

func (c *podCache) ForgetPod(l klog.Logger, pod *v1.Pod) error {
	if isUpstreams(pod) {
		c.markChanged(pod)
		return c.Cache.ForgetPod(l, pod)
	}
	if old := c.pods[pod.UID]; old != nil && (!old.assumed || old.Pod.Spec.NodeName != pod.Spec.NodeName) {
		return fmt.Errorf("pod %v is not assumed on that node", klog.KObj(pod))
	}
	c.remove(pod)
	return nil
}

// RemoveAssumedPod differs from ForgetPod only for pod groups.
func (c *podCache) RemoveAssumedPod(l klog.Logger, pod *v1.Pod) error { return c.ForgetPod(l, pod) }

func (c *podCache) AddPod(l klog.Logger, pod *v1.Pod) error {
	if !isUpstreams(pod) {
		c.put(pod, false)
		return nil
	}
	if assumed, err := c.Cache.GetPod(pod); err == nil {
		c.markChanged(assumed) // perhaps on another node
	}
	c.markChanged(pod)
	return c.Cache.AddPod(l, pod)
}

func (c *podCache) UpdatePod(l klog.Logger, old, pod *v1.Pod) error {
	if isUpstreams(old) && isUpstreams(pod) {
		c.markChanged(pod)
		return c.Cache.UpdatePod(l, old, pod)
	}
	if isUpstreams(old) != isUpstreams(pod) {
		if err := c.RemovePod(l, old); err != nil {
			return err
		}
	}
	return c.AddPod(l, pod)
}

func (c *podCache) RemovePod(l klog.Logger, pod *v1.Pod) error {
	if isUpstreams(pod) {
		c.markChanged(pod)
		return c.Cache.RemovePod(l, pod)
	}
	c.remove(pod)
	return nil
}

func (c *podCache) IsAssumedPod(pod *v1.Pod) (bool, error) {
	if entry := c.pods[pod.UID]; entry != nil {
		return entry.assumed, nil
	}
	return c.Cache.IsAssumedPod(pod)
}

func (c *podCache) GetPod(pod *v1.Pod) (*v1.Pod, error) {
	if entry := c.pods[pod.UID]; entry != nil {
		return entry.Pod, nil
	}
	return c.Cache.GetPod(pod)
}

func (c *podCache) AddNode(l klog.Logger, node *v1.Node) {
	c.changed = append(c.changed, node.Name)
	c.anyNode = true
	c.Cache.AddNode(l, node)
}

func (c *podCache) UpdateNode(l klog.Logger, old, node *v1.Node) {
	c.changed = append(c.changed, node.Name)
	c.anyNode = true
	c.Cache.UpdateNode(l, old, node)
}

func (c *podCache) RemoveNode(l klog.Logger, node *v1.Node) error {
	c.changed = append(c.changed, node.Name)
	c.anyNode = true
	return c.Cache.RemoveNode(l, node)
}

func (c *podCache) UpdateSnapshot(l klog.Logger, snapshot *internalcache.Snapshot) error {
	if err := c.Cache.UpdateSnapshot(l, snapshot); err != nil {
		return err
	}
	for _, name := range c.changed {
		// Pods can be known before their node, and outlast it.
		if info, missing := snapshot.Get(name); missing == nil && c.byNode[name] != nil {
			if err := c.byNode[name].showIn(l, info.(*framework.NodeInfo)); err != nil {
				return err
			}
		}
	}
	c.updated(c.changed, c.anyNode)
	c.changed = c.changed[:0]
	c.anyNode = false
	return nil
}

// showIn makes a node of the snapshot show the pods that are on it now.
func (on *lodging) showIn(l klog.Logger, info *framework.NodeInfo) error {
	if info.Generation != on.generation { // upstream has made it anew
		on.shown = nil
	}
	if slices.Equal(on.shown, on.now) {
		return nil
	}
	info.Pods = append(make([]fwk.PodInfo, 0, len(info.Pods)+1), info.Pods...) // the journal may hold the old list
	kept := 0
	for _, entry := range on.shown {
		if kept < len(on.now) && on.now[kept] == entry {
			kept++
		} else if err := info.RemovePod(l, entry.Pod); err != nil {
			return err
		}
	}
	for _, entry := range on.now[kept:] {
		info.AddPodInfo(&entry.PodInfo)
	}
	on.shown = append(on.shown[:0], on.now...)
	on.generation = info.Generation
	return nil
}
