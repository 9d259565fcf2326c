package gate

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/preadmit/preadmit/pkg/internal/ledger"
	"github.com/preadmit/preadmit/pkg/internal/ledger/judge"
	"github.com/preadmit/preadmit/pkg/internal/ledger/survey"
	"github.com/preadmit/preadmit/pkg/internal/reconcile"
	"github.com/preadmit/preadmit/pkg/internal/standin"
	"github.com/preadmit/preadmit/pkg/internal/waiting"
)

// Lead has this gate steer, park and ask for nodes until ctx ends. It writes
// nothing while mayWrite is false. It returns at once, and needs the option Client.
func (g *Gate) Lead(ctx context.Context, mayWrite func() bool) {
	g.mu.Lock()
	g.inherited = false
	g.mu.Unlock()
	g.loop.Lead(ctx, func() bool { return g.Synced() && mayWrite() })
}

// JobNamespace returns the namespace of the Jobs that ask for a node or keep one.
func (g *Gate) JobNamespace() string {
	return standin.Home(g.options.Args, g.options.Namespace).Namespace
}

func (g *Gate) record(e reconcile.Event) {
	if g.options.Record != nil {
		g.options.Record(e.Pod, e.Type, e.Reason, e.Note)
	}
}

// plan says how the cluster should be.
func (g *Gate) plan(now time.Time) (wishes reconcile.Wishes) {
	g.inherit(now)
	cluster := &assumptions{surveys: &g.surveys, now: now}
	g.planDenied(cluster, &wishes, now)
	g.planParking(cluster, &wishes, now)
	g.standIns.Plan(&wishes, now)
	return wishes
}

// inherit takes over the pods that another leader denied, from what their schedulers have written on them.
func (g *Gate) inherit(now time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.inherited {
		return
	}
	g.inherited = true
	for _, pod := range g.waiting.Where((*waiting.Pod).IsDenied) {
		if g.denials[pod.UID] == nil {
			g.denials[pod.UID] = &denial{pod: types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}, at: now, node: judge.DeniedNode(pod.Pod), count: 1, steering: steering{written: pod.Status.NominatedNodeName}}
		}
	}
}

// planDenied works on a copy of each record, so that no review waits while we look at every node.
func (g *Gate) planDenied(cluster *assumptions, wishes *reconcile.Wishes, now time.Time) {
	g.mu.Lock()
	records := maps.Clone(g.denials)
	g.mu.Unlock()
	// Those that have a node already come first, so that their room is counted.
	uids := slices.SortedFunc(maps.Keys(records), func(a, b types.UID) int {
		return cmp.Or(strings.Compare(records[b].nominated, records[a].nominated), cmp.Compare(a, b))
	})
	for _, uid := range uids {
		d := *records[uid]
		pod, _ := g.Unbound(d.pod.Namespace, d.pod.Name, uid)
		if pod == nil || pod.DeletionTimestamp != nil {
			continue
		}
		if waits := g.waiting.Get(uid); waits != nil {
			g.planSteering(waits, &d, cluster, wishes, now)
		}
		g.mu.Lock()
		if g.denials[uid] == records[uid] {
			g.planRebinding(pod, &d, wishes, now)
			g.denials[uid] = &d
		}
		g.mu.Unlock()
	}
}

// surveys shares one survey among the questions of a moment. It is safe for concurrent use.
type surveys struct {
	ledger *ledger.Ledger

	mu      sync.Mutex
	last    *survey.Survey
	expires time.Time
}

// A survey is used for surveyAge, and for longer in a large cluster, where it takes longer to make.
const surveyAge, surveyAgePerNode = 50 * time.Millisecond, 200 * time.Microsecond

func (s *surveys) recent(now time.Time) *survey.Survey {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !now.Before(s.expires) {
		s.last = s.ledger.Survey(now)
		s.expires = now.Add(surveyAge + time.Duration(s.last.Size())*surveyAgePerNode)
	}
	return s.last
}

// assumptions is a survey with the pods that one round has sent to nodes. Most rounds need no survey, so it is made on demand.
type assumptions struct {
	surveys *surveys
	now     time.Time
	made    *survey.Survey
	pending []func(*survey.Survey)
}

func (a *assumptions) assume(pod *waiting.Pod, nodeName string) {
	a.pending = append(a.pending, func(s *survey.Survey) { s.Assume(pod.Surveyed(), nodeName) })
}

func (a *assumptions) survey() *survey.Survey {
	if a.made == nil {
		a.made = a.surveys.recent(a.now).Clone()
	}
	for _, assume := range a.pending {
		assume(a.made)
	}
	a.pending = nil
	return a.made
}
