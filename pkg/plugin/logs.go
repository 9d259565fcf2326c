package plugin

// At -v=4 the log follows each pod: why it was refused or held, when it was
// woken, and when its room was reserved and given back. Filter logs only a
// refusal, so a node that passes costs nothing.

import (
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/preadmit/preadmit/pkg/internal/ledger/judge"
	"github.com/preadmit/preadmit/pkg/internal/ledger/wake"
)

const (
	// decisions is the level of every line about one pod.
	decisions = 4
	// everyNode is the level at which every refused node of an attempt is logged.
	everyNode = 5
	// mostRefusalsLogged is how many are logged below that level, since there may be thousands.
	mostRefusalsLogged = 10
)

// The extension points at which a node can be refused.
const (
	stageFilter  = "Filter"
	stageReserve = "Reserve"
	stagePreBind = "PreBind"
)

// logFilterRefusal logs the first few refusals of an attempt, or all of them at a higher level.
func (pl *kubeletAdmission) logFilterRefusal(s *cycleState, refusal *judge.Refusal) {
	if !pl.logger.V(decisions).Enabled() {
		return
	}
	level := decisions
	if s.findings.refusals.Add(1) > mostRefusalsLogged {
		level = everyNode
	}
	logRefusal(pl.logger.V(level), s.candidate.Pod, stageFilter, refusal)
}

func logRefusal(logger klog.Logger, pod *v1.Pod, stage string, refusal *judge.Refusal) {
	if !logger.Enabled() {
		return
	}
	message := "Refused node for pod"
	if refusal.Cause.IsHold() {
		message = "Holding pod off node"
	}
	values := []any{
		"pod", klog.KObj(pod),
		"node", klog.KRef("", refusal.Node),
		"stage", stage,
		"cause", refusal.Cause.String(),
		"reason", refusal.Rejection.Reason,
		"detail", refusal.Detail(),
	}
	if !refusal.Until.IsZero() {
		values = append(values, "until", refusal.Until.UTC().Format(time.RFC3339Nano))
	}
	logger.Info(message, values...)
}

func (pl *kubeletAdmission) logReserved(pod *v1.Pod, nodeName string, tight bool) {
	if logger := pl.logger.V(decisions); logger.Enabled() {
		logger.Info("Reserved room for pod", "pod", klog.KObj(pod), "node", klog.KRef("", nodeName), "tight", tight)
	}
}

func logWake(logger klog.Logger, woken wake.Wake) {
	logger = logger.V(decisions)
	if !logger.Enabled() {
		return
	}
	values := []any{"pod", klog.KObj(woken.Pod), "why", string(woken.Reason)}
	if woken.Node != "" {
		values = append(values, "node", klog.KRef("", woken.Node))
	}
	logger.Info("Waking pod", values...)
}
