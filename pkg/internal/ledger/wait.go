package ledger

import (
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/preadmit/preadmit/pkg/internal/ledger/judge"
	"github.com/preadmit/preadmit/pkg/internal/ledger/wake"
)

// Wait has the candidate returned by Due when the refusal no longer stands.
func (l *Ledger) Wait(c *judge.Candidate, refusal *judge.Refusal) {
	l.waits.Add(c, refusal, false)
}

// NextDue returns when Due should next be called, or the zero time for never.
func (l *Ledger) NextDue() time.Time { return l.waits.Next() }

// Due returns the waiting pods that should try again now.
func (l *Ledger) Due(now time.Time) []*v1.Pod {
	l.mu.RLock()
	revision := l.state.Revision
	l.mu.RUnlock()
	statements := map[string]*judge.Statement{}
	return l.waits.Due(wake.Review{
		Now: now, Revision: revision, Exists: l.exists,
		Refresh: func(c *judge.Candidate) *judge.Candidate { return l.at(c, now) },
		Judge: func(c *judge.Candidate, nodeName string) *judge.Refusal {
			if statements[nodeName] == nil {
				if statements[nodeName] = l.drawLocking(nodeName, "", now); statements[nodeName] == nil {
					return nil // the node has gone, and one more attempt shows what is left
				}
			}
			return statements[nodeName].Judge(c)
		},
	})
}

func (l *Ledger) exists(uid types.UID) bool {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.state.Pods[uid] != nil
}
