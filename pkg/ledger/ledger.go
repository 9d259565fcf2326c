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
// DaemonSet and critical pods are subject to neither, so a cold cluster starts.
//
// A lesson is what a rejection showed of a node. It keeps alike pods away for a
// growing backoff, after which one goes as a probe.
package ledger

import (
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/preadmit/preadmit/pkg/apis/config"
)

// Ledger is one scheduler process's knowledge of a cluster.
//
// Each event takes the time at which it happened: now for a change seen live,
// and the object's own timestamps for one found at start-up, so that a restart
// renews no debt.
type Ledger struct {
	args     *config.KubeletAdmissionArgs
	declared []declaredStaticPod
	kubelets *Declarations
	spare    *spareTable

	mu sync.RWMutex
	// revision counts changes, so that a waiting pod is judged again only after one.
	revision      uint64
	ownSchedulers sets.Set[string]
	ownsAll       bool
	accounts      map[string]*account
	pods          map[types.UID]*podEntry
	reservations  map[types.UID]*account
	growths       map[types.UID]growth
	denials       map[types.UID][]string
	pools         map[poolName]*pool
	daemonSets    map[types.UID]*daemonSet
	flights       flights
	holdClocks    map[types.UID]holdClock
	waits         map[types.UID]*wait
	nextReview    time.Time
	// unsupported holds the pods that some kubelet cannot run, and
	// kubeletsRevision is that of the last change to any.
	unsupported      map[types.UID]*Candidate
	kubeletsRevision uint64

	// unchecked holds the accounts that may have claims, withOverhead counts
	// the bound pods that have it, and openedAt is the latest of any account.
	unchecked    sets.Set[*account]
	withOverhead int
	openedAt     time.Time
}

// New returns an empty ledger. The arguments must have their defaults set.
func New(args *config.KubeletAdmissionArgs) (*Ledger, error) {
	declared, err := declareStaticPods(args.StaticPods)
	if err != nil {
		return nil, fmt.Errorf("staticPods: %w", err)
	}
	kubelets, err := Declare(args)
	if err != nil {
		return nil, fmt.Errorf("kubelets: %w", err)
	}
	return &Ledger{
		kubelets:      kubelets,
		unsupported:   map[types.UID]*Candidate{},
		args:          args,
		declared:      declared,
		spare:         &spareTable{},
		ownSchedulers: sets.New[string](),
		accounts:      map[string]*account{},
		pods:          map[types.UID]*podEntry{},
		reservations:  map[types.UID]*account{},
		unchecked:     sets.New[*account](),
		growths:       map[types.UID]growth{},
		denials:       map[types.UID][]string{},
		pools:         map[poolName]*pool{},
		daemonSets:    map[types.UID]*daemonSet{},
		flights:       flights{byShape: map[string]*flight{}},
		holdClocks:    map[types.UID]holdClock{},
		waits:         map[types.UID]*wait{},
	}, nil
}

// Own names a scheduler whose pods are reserved through this ledger. Pods of
// any other are rivals. Call it before the first event.
func (l *Ledger) Own(schedulerName string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ownSchedulers.Insert(schedulerName)
}

// Owns reports whether Own has named the scheduler.
func (l *Ledger) Owns(schedulerName string) bool {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.owns(schedulerName)
}

func (l *Ledger) owns(schedulerName string) bool {
	return l.ownsAll || l.ownSchedulers.Has(schedulerName)
}

// advance records that something changed, and has waiting pods reviewed soon.
func (l *Ledger) advance(at time.Time) uint64 {
	l.revision++
	if len(l.waits) > 0 {
		l.nextReview = earliest(l.nextReview, at.Add(max(reviewDelay, time.Duration(len(l.waits))*delayPerWait)))
	}
	return l.revision
}

// earliest treats the zero time as never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
