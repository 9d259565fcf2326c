package ledger

import (
	"iter"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubetypes "k8s.io/kubernetes/pkg/kubelet/types"

	"github.com/preadmit/preadmit/pkg/admission"
	"github.com/preadmit/preadmit/pkg/internal/ledger/judge"
)

// Exempt reports whether a pod is subject to no predicted debt and no hold.
func Exempt(pod *v1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.Kind == "DaemonSet" || kubetypes.IsCriticalPod(pod)
}

// Begin starts an attempt to place a pod, and ends any wait from the last one.
func (l *Ledger) Begin(pod *v1.Pod, cost *admission.Pod, now time.Time) *judge.Candidate {
	heldFor, deniedOn := l.waits.Begin(pod, l.exists(pod.UID), now)
	c := l.at(judge.NewCandidate(l.withNomination(pod), cost, Exempt(pod)), now)
	c.DeniedOn = deniedOn
	c.HeldFor = heldFor
	return c
}

// sameCycle is about the longest from Begin to Reserve.
const sameCycle = 10 * time.Millisecond

// at returns the candidate as it stands at a moment, with no node left out.
func (l *Ledger) at(old *judge.Candidate, now time.Time) *judge.Candidate {
	c := old.WithoutHolds()
	c.Now, c.HoldsEnd = now, l.waits.HoldsEnd(c.UID, l.state.Args.MaxHold.Duration, now)
	c.Impatient = !now.Before(c.HoldsEnd)
	l.mu.RLock()
	c.Revision = l.state.Revision
	if c.MayHold() {
		c.Rivals = l.rivals.Forecast(l.state, c.Scheduler, now)
	}
	l.mu.RUnlock()
	if now.Sub(old.Now) < sameCycle && c.Rivals.Stands(&old.Rivals) {
		c.Rivals = old.Rivals
	} else {
		c.Rivals.Survey(c.Cost)
	}
	return c
}

// View is a caller's own picture of a node, such as a scheduler's NodeInfo.
type View struct {
	Node *v1.Node
	Pods iter.Seq[*v1.Pod]
	// Generation changes whenever the picture does, and no two nodes share one.
	// Zero marks a hypothetical picture, which is not worth remembering.
	Generation int64
}

// usualPods is how many most nodes stay below.
const usualPods = 48

// Draw returns the statement for a node as the caller sees it.
func (l *Ledger) Draw(view View, now time.Time) *judge.Statement {
	pods := slices.AppendSeq(make([]*v1.Pod, 0, usualPods), view.Pods)
	l.mu.RLock()
	defer l.mu.RUnlock()
	s := judge.DrawView(l.memory, view.Node, pods, view.Generation, now)
	if n := l.state.Present(view.Node.Name); n != nil && view.Generation > 0 {
		l.drawn.replace(n, s)
	}
	return s
}
