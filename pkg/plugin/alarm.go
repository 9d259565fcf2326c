package plugin

import (
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/clock"

	"github.com/preadmit/preadmit/pkg/internal/ledger"
)

// alarm wakes pods when the ledger says that their wait is over. The scheduling
// queue has no timer event, and would leave them for five minutes.
type alarm struct {
	logger  klog.Logger
	clock   Clock
	ledger  *ledger.Ledger
	queue   fwk.PodActivator
	stopped <-chan struct{}

	mu    sync.Mutex
	timer clock.Timer
	due   time.Time // zero while no timer is set
}

// reset brings the timer forward to the ledger's next deadline.
func (a *alarm) reset() {
	next := a.ledger.NextDue()
	if next.IsZero() {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.due.IsZero() {
		if !next.Before(a.due) {
			return
		}
		a.timer.Stop()
	}
	a.due = next
	a.timer = a.clock.AfterFunc(next.Sub(a.clock.Now()), a.ring)
}

// ring moves the pods that are due back to the active queue. It holds no lock
// meanwhile, because the queue takes its own.
func (a *alarm) ring() {
	select {
	case <-a.stopped:
		return
	default:
	}
	a.mu.Lock()
	a.due = time.Time{}
	a.mu.Unlock()

	pods := map[string]*v1.Pod{}
	for _, woken := range a.ledger.Wakes(a.clock.Now()) {
		logWake(a.logger, woken)
		pods[string(woken.Pod.UID)] = woken.Pod
	}
	if len(pods) > 0 {
		a.queue.Activate(a.logger, pods)
	}
	a.reset()
}
