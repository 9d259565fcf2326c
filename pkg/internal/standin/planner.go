// Package standin wishes for the pods of our own that make an autoscaler add a node, or keep one.
//
// Each is made by a Job with a deadline, so it ends even if we do not come back.
package standin

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/preadmit/preadmit/pkg/apis/config"
	"github.com/preadmit/preadmit/pkg/internal/ledger"
	"github.com/preadmit/preadmit/pkg/internal/reconcile"
	"github.com/preadmit/preadmit/pkg/internal/waiting"
)

// Planner is used by one goroutine at a time.
type Planner struct {
	args    *config.KubeletAdmissionArgs
	home    *config.NodeRequests
	ledger  *ledger.Ledger
	waiting *waiting.Pods
	// serves picks the pods for which we may ask for a node.
	serves func(*waiting.Pod) bool

	// requests is by kind of pod.
	requests map[string]*request
	lookAt   time.Time
	// boughtFor has the time of the last request for each controller or bare pod.
	boughtFor map[types.UID]time.Time
	keeps     keeps
}

// New returns a planner whose Jobs go to home.
func New(args *config.KubeletAdmissionArgs, home *config.NodeRequests, l *ledger.Ledger, pods *waiting.Pods, serves func(*waiting.Pod) bool) *Planner {
	return &Planner{args: args, home: home, ledger: l, waiting: pods, serves: serves, boughtFor: map[types.UID]time.Time{}}
}

// Home returns the arguments' nodeRequests, with a namespace.
func Home(args *config.KubeletAdmissionArgs, namespace string) *config.NodeRequests {
	home := *args.NodeRequests
	if home.Namespace == "" {
		home.Namespace = namespace
	}
	return &home
}

// Plan adds its wishes.
func (p *Planner) Plan(wishes *reconcile.Wishes, now time.Time) {
	if p.args.RequestsNodes() {
		p.planRequests(wishes, now)
		p.planKeeps(wishes, now)
	}
}
