package replay

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kubernetes/pkg/controller"

	"github.com/preadmit/preadmit/simulator/internal/apiserver"
	"github.com/preadmit/preadmit/simulator/internal/controllers"
	"github.com/preadmit/preadmit/simulator/internal/engine"
	"github.com/preadmit/preadmit/simulator/trace"
)

var errNoTarget = errors.New("does not exist at this time")

// InOrder sorts steps by time.
func InOrder(steps []trace.Step) []trace.Step {
	return slices.SortedStableFunc(slices.Values(steps), func(a, b trace.Step) int { return cmp.Compare(a.At, b.At) })
}

func (c *Cluster) scheduleSteps(steps []trace.Step) {
	for _, step := range InOrder(steps) {
		if step.IsOutcome() && !c.Recorded {
			continue
		}
		if step.Bind != nil {
			c.scheduleRecordedView(step)
		}
		c.Engine.At(time.Duration(step.At), func() {
			err := c.play(step)
			// In a recording, a pod may be gone only because this run went another way.
			if errors.Is(err, errNoTarget) && c.trace.RecordedFor > 0 {
				if !step.IsOutcome() {
					c.witness.Note(fmt.Sprintf("%s: skipped, because %v", step.Origin, err))
				}
			} else if err != nil {
				c.Engine.Fail(step.Origin.Errorf("at %v: %w", time.Duration(step.At), err))
			}
		})
	}
}

func (c *Cluster) play(step trace.Step) error {
	var ref trace.Ref
	switch {
	case step.Apply != nil:
		return c.apply(step.Apply.DeepCopyObject().(trace.Object), step)
	case step.Evict != nil:
		c.drains.Deschedule(step.Evict)
		return nil
	case step.Upgrade != nil:
		c.upgrade(step.Upgrade)
		return nil
	case step.Lose != nil:
		c.lose(step.Lose)
		return nil
	case step.Fault != nil:
		return c.strike(step.Fault)
	case step.Load != nil:
		ref = step.Load.Ref()
	case step.Kubelet != nil:
		if !c.kubelets.Disturb(step.Kubelet) {
			return fmt.Errorf("node %s %w", step.Kubelet.Node, errNoTarget)
		}
		return nil
	case step.Patch != nil:
		ref = step.Patch.Ref
	case step.Delete != nil:
		ref = step.Delete.Ref
	case step.Resize != nil:
		ref = step.Resize.Ref
	case step.Bind != nil:
		ref = step.Bind.Ref
	case step.End != nil:
		ref = step.End.Ref
	}
	target, err := c.resolve(ref)
	if err != nil {
		return err
	}
	switch pod, _ := target.(*v1.Pod); {
	case step.Patch != nil:
		target, err = step.Patch.Patched(target)
		if err == nil {
			err = c.API.Apply(target)
		}
	case step.Load != nil && c.workloads != nil:
		err = c.workloads.SetLoad(target.(*autoscalingv2.HorizontalPodAutoscaler), step.Load)
	case step.Delete != nil && pod == nil:
		c.API.Remove(ref.Kind, engine.KeyOf(target))
	case step.Delete != nil:
		c.API.DeletePod(pod, step.Delete.GracePeriodSeconds)
	case step.Resize != nil:
		err = c.resize(pod.DeepCopy(), step.Resize)
	case step.Bind != nil:
		err = c.replayBinding(pod, step.Bind)
	case step.End != nil:
		c.replayEnd(pod, step.End)
	}
	return err
}

func (c *Cluster) apply(object trace.Object, step trace.Step) error {
	if !c.Recorded {
		object.SetCreationTimestamp(metav1.Time{})
	}
	if node, ok := object.(*v1.Node); ok {
		setNodeLabels(node)
		if old := c.API.Nodes.Get(engine.KeyOf(node)); len(node.Status.Conditions) == 0 && old != nil {
			node.Status.Conditions = old.Status.Conditions
		} else if len(node.Status.Conditions) == 0 {
			c.register(node)
		}
	}
	if pod, ok := object.(*v1.Pod); ok && c.API.Pods.Get(engine.KeyOf(pod)) == nil {
		c.API.SubmitPod(pod, func(err error) {
			if errors.Is(err, apiserver.ErrRefused) {
				c.witness.Note(fmt.Sprintf("Pod %s could not be created: %v", engine.KeyOf(pod), err))
			} else if err != nil {
				c.Engine.Fail(step.Origin.Errorf("at %v: Pod %s: %w", time.Duration(step.At), pod.Name, err))
			}
		})
	} else if err := c.API.Apply(object); err != nil {
		return fmt.Errorf("%s %s: %w", trace.KindOf(object), object.GetName(), err)
	}
	return nil
}

// register makes a node as its kubelet first shows it: not ready, and tainted so.
func (c *Cluster) register(node *v1.Node) {
	if !controllers.BootsItself(node) {
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, trace.AnnotationReadyAfter, c.timing.NodeReady.String())
	}
	node.Status.Conditions = []v1.NodeCondition{{Type: v1.NodeReady, Status: v1.ConditionFalse, LastTransitionTime: c.API.Now()}}
	node.Spec.Taints = append(node.Spec.Taints, v1.Taint{Key: v1.TaintNodeNotReady, Effect: v1.TaintEffectNoSchedule})
}

// setNodeLabels adds the labels that every kubelet sets.
func setNodeLabels(node *v1.Node) {
	metav1.SetMetaDataLabel(&node.ObjectMeta, v1.LabelHostname, cmp.Or(node.Labels[v1.LabelHostname], node.Name))
	metav1.SetMetaDataLabel(&node.ObjectMeta, v1.LabelOSStable, cmp.Or(node.Labels[v1.LabelOSStable], node.Status.NodeInfo.OperatingSystem, string(v1.Linux)))
}

func (c *Cluster) resolve(ref trace.Ref) (trace.Object, error) {
	if c.Recorded && ref.RecordedAs != "" {
		ref = trace.Ref{Namespace: ref.Namespace, Name: ref.RecordedAs}
	}
	kind := ref.KindOrDefault()
	object := c.API.Get(kind, ref.Key())
	if object == nil {
		return nil, fmt.Errorf("%s %s %w", kind, ref.Name, errNoTarget)
	}
	if ref.Pod == nil {
		return object, nil
	}
	owners := []types.UID{object.GetUID()}
	for _, rs := range c.API.ReplicaSets.OwnedBy(object.GetUID()) {
		owners = append(owners, rs.UID)
	}
	var live []*v1.Pod
	for _, owner := range owners {
		live = append(live, slices.DeleteFunc(c.API.Pods.OwnedBy(owner), func(pod *v1.Pod) bool { return !controller.IsPodActive(pod) })...)
	}
	if *ref.Pod >= len(live) {
		return nil, fmt.Errorf("pod %d of %s %s %w; it has %d", *ref.Pod, kind, ref.Name, errNoTarget, len(live))
	}
	return live[*ref.Pod], nil
}

func (c *Cluster) resize(pod *v1.Pod, resize *trace.Resize) error {
	for _, change := range resize.Containers {
		named := func(c v1.Container) bool { return c.Name == change.Name }
		if i := slices.IndexFunc(pod.Spec.Containers, named); i >= 0 {
			mergeResources(&pod.Spec.Containers[i].Resources, change.Resources)
		} else if i := slices.IndexFunc(pod.Spec.InitContainers, named); i >= 0 {
			mergeResources(&pod.Spec.InitContainers[i].Resources, change.Resources)
		} else {
			return fmt.Errorf("pod %s has no container called %q", pod.Name, change.Name)
		}
	}
	if resize.Resources != nil {
		pod.Spec.Resources = cmp.Or(pod.Spec.Resources, &v1.ResourceRequirements{})
		mergeResources(pod.Spec.Resources, *resize.Resources)
	}
	if err := trace.Prepare(pod); err != nil {
		return err
	}
	c.API.ResizePod(pod)
	return nil
}

func mergeResources(into *v1.ResourceRequirements, from v1.ResourceRequirements) {
	merge := func(into, from v1.ResourceList) v1.ResourceList {
		merged := v1.ResourceList{}
		maps.Copy(merged, into)
		maps.Copy(merged, from.DeepCopy())
		return merged
	}
	into.Requests, into.Limits = merge(into.Requests, from.Requests), merge(into.Limits, from.Limits)
}
