package audit

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/preadmit/preadmit/simulator/source/internal/history"
	"github.com/preadmit/preadmit/simulator/source/inventory"
	"github.com/preadmit/preadmit/simulator/trace"
)

func (e *event) name() types.NamespacedName {
	return types.NamespacedName{Namespace: e.ObjectRef.Namespace, Name: e.ObjectRef.Name}
}

func (im *Importer) addBinding(e *event) error {
	var binding v1.Binding
	if !isObject(e.Request) {
		im.bodiless++
		return nil
	}
	if err := decodeBody("requestObject", e.Request, &binding); err != nil {
		return err
	}
	im.history.Pod(types.NamespacedName{Namespace: e.ObjectRef.Namespace, Name: binding.Name}, binding.UID).Bound(e.span(), binding.Target.Name)
	return nil
}

func (im *Importer) addPodWrite(e *event) error {
	var meta metav1.TypeMeta
	if isObject(e.Response) {
		if err := json.Unmarshal(e.Response, &meta); err != nil {
			return fmt.Errorf("responseObject: %w", err)
		}
	}
	if meta.Kind != "Pod" {
		return im.addPodRequest(e)
	}
	pod := &v1.Pod{}
	if err := decodeBody("responseObject", e.Response, pod); err != nil {
		return err
	}
	at := e.Done
	if e.creates() {
		at = e.Received // its binding can be logged first
	}
	p, err := im.history.See(pod, at)
	if err != nil {
		return fmt.Errorf("responseObject: %w", err)
	}
	sub := e.ObjectRef.Subresource
	switch {
	case e.creates():
		p.Created(e.span())
	case e.Verb == "delete":
		e.deletes(p, cmp.Or(pod.DeletionGracePeriodSeconds, new(int64(0))))
	case sub == "resize":
		p.Resized(e.span(), pod)
	case sub == "status" && pod.Spec.NodeName == "":
		p.Attempted(e.span())
	case sub == "status" && e.from("kubelet"):
		p.Reported(e.span(), &pod.Status)
	}
	return nil
}

// addPodRequest adds a write whose result was not logged. Clouds log a kubelet's status that way: as a patch
// with the pod's UID and what changed.
func (im *Importer) addPodRequest(e *event) error {
	sub := e.ObjectRef.Subresource
	switch {
	case e.Verb == "delete" || sub == "eviction":
		e.deletes(im.history.Pod(e.name(), ""), nil)
	case sub == "status" && isObject(e.Request):
		var patch v1.Pod
		if err := decodeBody("requestObject", e.Request, &patch); err != nil {
			return err
		}
		if p := im.history.Pod(e.name(), patch.UID); e.from("kubelet") {
			p.Reported(e.span(), &patch.Status)
		} else if slices.ContainsFunc(patch.Status.Conditions, func(c v1.PodCondition) bool { return c.Type == v1.PodScheduled }) {
			p.Attempted(e.span())
		}
	case sub == "" || sub == "resize":
		im.bodiless++
	}
	return nil
}

func (e *event) deletes(p *history.Pod, grace *int64) {
	switch {
	case e.from("kubelet"): // that only confirms an earlier one
	case e.from("scheduler") && !e.from("descheduler"):
		p.Deleted(e.span(), grace, history.Preemption)
	case e.from("controller"):
		p.Deleted(e.span(), grace, history.Controller)
	default:
		p.Deleted(e.span(), grace, history.Outsider)
	}
}

func (im *Importer) addChange(e *event, kind inventory.Kind) error {
	ref := trace.Ref{Kind: kind.Name, Namespace: e.ObjectRef.Namespace, Name: e.ObjectRef.Name}
	sub := e.ObjectRef.Subresource
	nodeStatus := sub == "status" && kind.Name == "Node"
	switch {
	case e.Verb == "delete":
		im.history.Removed(e.span(), ref)
	case sub != "" && sub != "scale" && !nodeStatus:
	case !isObject(e.Response) && nodeStatus:
		return im.addNodePatch(e, ref)
	case !isObject(e.Response):
		im.bodiless++
	case sub == "scale":
		var scale autoscalingv1.Scale
		if err := decodeBody("responseObject", e.Response, &scale); err != nil {
			return err
		}
		im.history.Patched(e.span(), ref, fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, scale.Spec.Replicas))
	default:
		object, err := kind.Decode(e.Response)
		// A write after its deletion only lifts a finalizer. A node lives on until then.
		if err == nil && (object.GetDeletionTimestamp() == nil || kind.Name == "Node") {
			err = im.history.Wrote(e.span(), object, e.creates())
		}
		if err != nil {
			return fmt.Errorf("responseObject: %w", err)
		}
	}
	return nil
}

// addNodePatch keeps what a status patch says of room and conditions, and drops a heartbeat.
func (im *Importer) addNodePatch(e *event, ref trace.Ref) error {
	var patch struct {
		Status struct {
			Allocatable json.RawMessage    `json:"allocatable,omitempty"`
			Conditions  []v1.NodeCondition `json:"conditions,omitempty"`
		} `json:"status"`
	}
	if err := decodeBody("requestObject", e.Request, &patch); err != nil {
		return err
	}
	status := &patch.Status
	status.Conditions = slices.DeleteFunc(status.Conditions, func(c v1.NodeCondition) bool { return c.Status == "" })
	if len(status.Allocatable)+len(status.Conditions) == 0 {
		return nil
	}
	text, err := json.Marshal(patch)
	im.history.Patched(e.span(), ref, text)
	return err
}
