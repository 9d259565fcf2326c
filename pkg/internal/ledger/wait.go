package ledger

import (
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/preadmit/preadmit/pkg/internal/ledger/judge"
	"github.com/preadmit/preadmit/pkg/internal/ledger/wake"
)

// Wait records that Filter refused the candidate a node. The pod is woken when
// the refusal no longer stands.
func (l *Ledger) Wait(c *judge.Candidate, refusal *judge.Refusal) {
	l.waits.Add(c, refusal)
}

// NextDue returns when Wakes or Due should next be called, or the zero time for never.
func (l *Ledger) NextDue() time.Time { return l.waits.Next() }

// Wakes judges the waiting pods again, and returns those that should try again now, each with the reason.
func (l *Ledger) Wakes(now time.Time) []wake.Wake {
	// Many pods may wait for one node, which is drawn once for all of them.
	statements := map[string]*judge.Statement{}
	judgeAgain := func(c *judge.Candidate, nodeName string) *judge.Refusal {
		s := statements[nodeName]
		if s == nil {
			s = l.lockAndDraw(nodeName, "", now)
			statements[nodeName] = s
		}
		if s == nil {
			return nil // the node has gone, and one more attempt shows what is left
		}
		return s.Judge(c)
	}
	return l.waits.Due(wake.Review{
		Now:      now,
		Revision: l.Revision(),
		Exists:   l.exists,
		Refresh:  func(c *judge.Candidate) *judge.Candidate { return l.refresh(c, now) },
		Judge:    judgeAgain,
	})
}

// Due is Wakes for a caller that needs only the pods.
func (l *Ledger) Due(now time.Time) []*v1.Pod {
	var pods []*v1.Pod
	for _, woken := range l.Wakes(now) {
		pods = append(pods, woken.Pod)
	}
	return pods
}
