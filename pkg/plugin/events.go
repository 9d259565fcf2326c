package plugin

import (
	v1 "k8s.io/api/core/v1"

	"github.com/preadmit/preadmit/pkg/internal/ledger/judge"
)

func (pl *kubeletAdmission) reportKeptPending(pod *v1.Pod, refusal *judge.Refusal) {
	pl.handle.EventRecorder().Eventf(pod, nil, v1.EventTypeWarning, "KeptPending", "Scheduling",
		"Only %s keeps this pod off a node, so an autoscaler may add none for it: %s", Name, refusal.Detail())
}

func (pl *kubeletAdmission) reportWouldRefuse(pod *v1.Pod, refusal *judge.Refusal) {
	pl.handle.EventRecorder().Eventf(pod, nil, v1.EventTypeWarning, "WouldRefuse", "Scheduling",
		"In mode Enforce, %s would have refused this node: %s", Name, refusal.Detail())
	logRefusal(pl.logger.V(decisions).WithValues("auditOnly", true), pod, stageReserve, refusal)
}
