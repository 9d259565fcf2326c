package kubelet

import (
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/kubelet/lifecycle"
)

// attachTimeout is how long a kubelet waits for volumes.
const attachTimeout = 2*time.Minute + 3*time.Second

// attachVolumes is outside the chain of handlers. A pod whose volumes exceed the
// node's real limit is admitted first, and rejected when the wait for them ends.
func (k *kubelet) attachVolumes(p *admitted) bool {
	limit := k.behaviour.Machine.VolumeLimit
	attached := p.behaviour.volumes
	if limit == nil || attached == 0 {
		p.attached = true
		return true
	}
	for _, other := range k.pods {
		if other.attached {
			attached += other.behaviour.volumes
		}
	}
	if attached <= *limit {
		p.attached = true
		return true
	}
	k.engine.After(attachTimeout, k.whileUp(func() {
		if !p.stopping && k.release(p) {
			verdict := lifecycle.PodAdmitResult{Reason: "VolumeAttachmentLimitExceeded", Message: "Node has reached its volume attachment limit, rejecting pod."}
			k.Witness.Rejected(p.latest, verdict, []*v1.Pod{}, "")
			k.reportRejection(p.latest, verdict)
		}
	}))
	return false
}
