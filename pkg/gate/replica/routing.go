package replica

// The Service selects a label that only the leader's pod has. Readiness would
// not do: a pod that is cut off with its node counts as ready for most of a minute.

import (
	"context"
	"errors"
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/preadmit/preadmit/internal/timers"
)

// LeaderLabel has the gate's name as its value.
const LeaderLabel = "preadmit.io/leads"

const (
	sinceAnnotation = "preadmit.io/leads-since"
	catchUpPoll     = 10 * time.Millisecond
)

// takeTraffic moves the label to this pod, and waits until the watch shows that.
// One watch is ordered, so it has then shown every binding that was stored before.
func (r *Replica) takeTraffic(ctx context.Context) {
	ctx, cancel := timers.WithTimeout(ctx, r.clock, mostLag)
	defer cancel()
	version, err := r.route(ctx, true)
	if err == nil {
		err = timers.Poll(ctx, r.clock, catchUpPoll, func() bool { return hasReached(r.freshness.podVersion(), version) })
	}
	if err != nil {
		klog.FromContext(ctx).Error(err, "Could not move the Service to this pod; will try again")
	}
}

// route gives this pod the label, and takes it from every other. It returns this pod's resource version, if it has changed the pod.
// A new term always does, so that even a leader that follows itself has a version to wait for.
func (r *Replica) route(ctx context.Context, isNewTerm bool) (version string, _ error) {
	name, ownPod := r.options.Name, r.options.PodName
	if ownPod == "" {
		return "", nil
	}
	labelled, err := r.client.CoreV1().Pods(r.options.Gate.Namespace).List(ctx, metav1.ListOptions{LabelSelector: LeaderLabel + "=" + name})
	if err != nil {
		return "", err
	}
	hasLabel := false
	var failures error
	for _, pod := range labelled.Items {
		if pod.Name == ownPod {
			hasLabel = true
			continue
		}
		_, err := r.patchPod(ctx, pod.Name, fmt.Sprintf(`{"labels":{%q:null}}`, LeaderLabel))
		failures = errors.Join(failures, err)
	}
	if hasLabel && !isNewTerm {
		return "", failures
	}
	since := r.clock.Now().UTC().Format(time.RFC3339Nano)
	own, err := r.patchPod(ctx, ownPod, fmt.Sprintf(`{"labels":{%q:%q},"annotations":{%q:%q}}`, LeaderLabel, name, sinceAnnotation, since))
	if err != nil {
		return "", errors.Join(failures, err)
	}
	return own.ResourceVersion, failures
}

// patchPod takes a change to the metadata, as JSON.
func (r *Replica) patchPod(ctx context.Context, podName, metadata string) (*v1.Pod, error) {
	patch := fmt.Appendf(nil, `{"metadata":%s}`, metadata)
	return r.client.CoreV1().Pods(r.options.Gate.Namespace).Patch(ctx, podName, types.MergePatchType, patch, metav1.PatchOptions{})
}
