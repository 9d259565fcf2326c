// Package ledger tracks what each node owes that the API does not show yet,
// and judges pods against it.
//
// Events and the time go in; verdicts and deadlines come out. There are no
// informers, timers or goroutines here. A Ledger is safe for concurrent use.
//
// Room is kept in two strengths:
//
//   - A debt is room for a pod that is all but certain to come. It counts like
//     a pod on the node, and lapses if the pod never appears.
//   - A hold is a short wait to see who else comes. Holds delay one pod by at
//     most MaxHold in total.
//
// DaemonSet and critical pods are not held or charged a predicted debt, so a cold cluster starts.
//
// This package holds the lock and the one cache. The work is done in pkg/internal/ledger.
package ledger

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/preadmit/preadmit/pkg/apis/config"
	"github.com/preadmit/preadmit/pkg/declared"
	"github.com/preadmit/preadmit/pkg/internal/ledger/foreign"
	"github.com/preadmit/preadmit/pkg/internal/ledger/judge"
	"github.com/preadmit/preadmit/pkg/internal/ledger/learn"
	"github.com/preadmit/preadmit/pkg/internal/ledger/state"
	"github.com/preadmit/preadmit/pkg/internal/ledger/wake"
)

// Ledger is one scheduler process's knowledge of a cluster.
//
// Each event takes the time at which it happened: now for a change seen live,
// and the object's own timestamps for one found at start-up, so that a restart
// renews no debt.
type Ledger struct {
	drawn *cache
	waits *wake.Waits

	mu     sync.RWMutex
	state  *state.State
	memory *learn.Memory
	rivals foreign.Lanes
	// victims has the last victim of each of our preemptors that still waits.
	victims map[types.UID]victim
}

// New returns an empty ledger. The arguments must have their defaults set.
func New(args *config.KubeletAdmissionArgs) (*Ledger, error) {
	kubelets, err := declared.Read(args)
	if err != nil {
		return nil, err
	}
	l := &Ledger{drawn: &cache{byNode: map[*state.Node]*judge.Statement{}}, waits: wake.New(), victims: map[types.UID]victim{}}
	l.state = state.New(args, kubelets, func(n *state.Node) { l.drawn.replace(n, nil) })
	l.memory = learn.New(l.state)
	return l, nil
}

// Own names a scheduler whose pods are reserved through this ledger. Pods of
// any other are rivals. Call it before the first event.
func (l *Ledger) Own(schedulerName string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.state.Schedulers.Insert(schedulerName)
}

// OwnAll is Own for every scheduler, so that no pod is a rival.
func (l *Ledger) OwnAll() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.state.OwnsAll = true
}

// Owns reports whether Own has named the scheduler.
func (l *Ledger) Owns(schedulerName string) bool {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.state.Owns(schedulerName)
}

// change runs an event under the lock, and has waiting pods reviewed if it changed anything.
func (l *Ledger) change(at time.Time, event func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	before := l.state.Revision
	if event(); l.state.Revision != before {
		l.waits.Changed(at)
	}
}
