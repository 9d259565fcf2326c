package plugin

import (
	"context"

	v1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/preadmit/preadmit/pkg/admission"
	"github.com/preadmit/preadmit/pkg/internal/ledger"
)

// signature is what the plugin reads from a pod. How long the pod has been
// held is left out; that is safe, because a batch's node is filtered again.
type signature struct {
	Shape, Needs string
	Priority     int32
	Exempt       bool
}

// SignPod lets the scheduler batch alike pods. If one plugin lacks it, the whole profile loses batching.
func (*kubeletAdmission) SignPod(_ context.Context, pod *v1.Pod) ([]fwk.SignFragment, *fwk.Status) {
	s := signature{Priority: corev1helpers.PodPriority(pod), Exempt: ledger.Exempt(pod), Shape: admission.NewPod(pod).Shape()}
	if needs := admission.NeedsOf(pod); !needs.IsOrdinary() {
		s.Needs = needs.Shape()
	}
	return []fwk.SignFragment{{Key: "v1.Pod." + Name + "()", Value: s}}, nil
}
