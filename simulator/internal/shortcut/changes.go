package shortcut

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	internalcache "k8s.io/kubernetes/pkg/scheduler/backend/cache"
)

// changes notes the writes to a scheduler's cache, which its snapshot does not tell.
type changes struct {
	internalcache.Cache
	podsOn []string
	nodes  bool
}

func (c *changes) note(pod *v1.Pod) *v1.Pod {
	c.podsOn = append(c.podsOn, pod.Spec.NodeName)
	return pod
}

func (c *changes) AssumePod(l klog.Logger, pod *v1.Pod) error {
	return c.Cache.AssumePod(l, c.note(pod))
}
func (c *changes) ForgetPod(l klog.Logger, pod *v1.Pod) error {
	return c.Cache.ForgetPod(l, c.note(pod))
}
func (c *changes) AddPod(l klog.Logger, pod *v1.Pod) error { return c.Cache.AddPod(l, c.note(pod)) }
func (c *changes) RemovePod(l klog.Logger, pod *v1.Pod) error {
	return c.Cache.RemovePod(l, c.note(pod))
}

func (c *changes) UpdatePod(l klog.Logger, old, pod *v1.Pod) error {
	return c.Cache.UpdatePod(l, old, c.note(pod))
}

// RemoveAssumedPod is not told the node.
func (c *changes) RemoveAssumedPod(l klog.Logger, pod *v1.Pod) error {
	c.nodes = true
	return c.Cache.RemoveAssumedPod(l, pod)
}

func (c *changes) AddNode(l klog.Logger, node *v1.Node) {
	c.nodes = true
	c.Cache.AddNode(l, node)
}

func (c *changes) UpdateNode(l klog.Logger, old, node *v1.Node) {
	c.nodes = true
	c.Cache.UpdateNode(l, old, node)
}

func (c *changes) RemoveNode(l klog.Logger, node *v1.Node) error {
	c.nodes = true
	return c.Cache.RemoveNode(l, node)
}
