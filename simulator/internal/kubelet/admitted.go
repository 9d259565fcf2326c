package kubelet

import (
	"github.com/cespare/xxhash/v2"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/preadmit/preadmit/simulator/trace"
)

// admitted is a pod that holds room.
type admitted struct {
	// latest is the last version that the watch delivered. Its status is what
	// the kubelet reads back, so it trails what the kubelet wrote.
	latest *v1.Pod
	uid    podID
	// info is upstream's PodInfo for latest, or nil until an admission needs it.
	info *framework.PodInfo
	// allocated has the resources that the kubelet granted, and actuated those
	// that the containers have.
	allocated, actuated *v1.PodSpec
	// resizeBlocked is Deferred or Infeasible while a resize is not granted.
	resizeBlocked string

	behaviour                          podBehaviour
	running, ready, stopping, attached bool
}

// podID is a UID with its hash. Comparing hashes first saves reading the text of every UID in a list.
type podID struct {
	hash uint64
	uid  types.UID
}

func idOf(uid types.UID) podID { return podID{xxhash.Sum64String(string(uid)), uid} }

// podBehaviour is the small part of a trace.Behaviour that is about a pod.
type podBehaviour struct {
	startAfter, readyAfter, runFor, stopAfter *trace.Delay
	volumes                                   int
}

func newAdmitted(pod *v1.Pod) *admitted {
	p := &admitted{latest: pod, uid: idOf(pod.UID), allocated: &pod.Spec, actuated: &pod.Spec}
	if len(pod.Annotations) > 0 {
		b, _ := trace.BehaviourOf(pod.Annotations) // checked when the trace was read
		p.behaviour = podBehaviour{b.StartAfter, b.ReadyAfter, b.RunFor, b.StopAfter, b.Volumes}
	}
	return p
}
