// Package gate is one arbiter for every write that puts a pod on a node or makes
// it larger there: bindings, pods created with their nodeName, and resizes.
//
// It decides and does not serve. preadmit-gate puts it behind webhooks, and the
// simulator calls it directly.
//
// A denial alone would leave its pod to be denied again. So the leader also steers
// that pod to another node, parks its like if there is none, and asks for a node.
package gate

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	kubetypes "k8s.io/kubernetes/pkg/kubelet/types"
	"k8s.io/utils/clock"

	"github.com/preadmit/preadmit/pkg/admission"
	"github.com/preadmit/preadmit/pkg/apis/config"
	"github.com/preadmit/preadmit/pkg/internal/feed"
	"github.com/preadmit/preadmit/pkg/internal/ledger"
	"github.com/preadmit/preadmit/pkg/internal/ledger/judge"
	"github.com/preadmit/preadmit/pkg/internal/reconcile"
	"github.com/preadmit/preadmit/pkg/internal/standin"
	"github.com/preadmit/preadmit/pkg/internal/waiting"
)

const (
	// Deadline is the longest that a review may take. It is well inside the webhook's timeout of 1 s.
	Deadline = 500 * time.Millisecond
	// SweepInterval is how often Sweep should be called.
	SweepInterval = time.Second
	// reservationTimeout outlasts another webhook's default timeout of 10 s.
	reservationTimeout = 15 * time.Second
	// bypassTimeout is shorter. A quota may refuse a creation or a resize after
	// the gate has counted it, and each retry is counted anew.
	bypassTimeout = 3 * time.Second
)

// Clock is the gate's source of time.
type Clock = reconcile.Clock

// Options configure a Gate. Only Args is required.
type Options struct {
	// Args must have their defaults set.
	Args *config.KubeletAdmissionArgs
	// DenyNodeName also denies the creation of a pod whose nodeName names a node that would reject it.
	DenyNodeName bool
	// Unreviewed is told of each pod that the watch shows bound with no review.
	Unreviewed func(namespace string)
	// Config reaches NodeResourceTopology objects. Without it NUMA alignment is not predicted.
	Config *rest.Config
	// Schedulers, if not empty, names the only ones whose bindings may be denied.
	// AuditSchedulers names some whose bindings may not.
	Schedulers, AuditSchedulers []string
	// Covers reports whether the API server sends the gate a namespace's bindings. If it is nil, it sends all.
	Covers func(namespace string) bool
	// NoSteering leaves it to a denied pod's scheduler to find another node.
	NoSteering bool

	// The rest is for Lead. Namespace is the gate's own.
	Client    kubernetes.Interface
	Namespace string
	// Record sends an event about a pod.
	Record func(pod *v1.Pod, eventType, reason, note string)
	// ShowCreations has the API server ask Park about the new pods of just these controllers.
	ShowCreations func(ctx context.Context, controllers []types.UID) error

	Clock  Clock
	Logger klog.Logger
}

// Gate is safe for concurrent use, and makes one decision at a time.
type Gate struct {
	options Options
	ledger  *ledger.Ledger
	feed    *feed.Feed
	pods    cache.Store
	waiting *waiting.Pods
	surveys surveys

	loop     *reconcile.Loop
	standIns *standin.Planner

	mu sync.Mutex
	// allowed has the time of each binding that was let through, until the watch shows it.
	allowed    map[types.UID]time.Time
	denials    map[types.UID]*denial
	schedulers map[string]*scheduler
	workloads  map[types.UID]*workload
	parking    parking
	// inherited is false until this leader has looked for what the last one left.
	inherited bool
}

// New returns a gate on informers that the caller then starts. They will store
// only what the gate reads, so nothing else may share the factory.
func New(factory informers.SharedInformerFactory, options Options) (*Gate, error) {
	options.Clock = cmp.Or[Clock](options.Clock, clock.RealClock{})
	l, err := ledger.New(options.Args)
	if err != nil {
		return nil, err
	}
	l.OwnAll()
	pods := factory.Core().V1().Pods().Informer()
	g := &Gate{
		options: options, ledger: l, pods: pods.GetStore(), surveys: surveys{ledger: l},
		allowed: map[types.UID]time.Time{}, denials: map[types.UID]*denial{}, schedulers: map[string]*scheduler{}, workloads: map[types.UID]*workload{},
		parking: parking{lots: map[types.UID]*lot{}},
	}
	home := standin.Home(options.Args, options.Namespace)
	writer := &reconcile.Writer{Client: options.Client, ShowCreations: options.ShowCreations, Record: g.record}
	// Beside a gate that only audits, the Jobs are the scheduler's.
	if options.Args.Mode != config.Audit {
		writer.Jobs = home
	}
	g.loop = reconcile.NewLoop(options.Clock, g.plan, writer)
	var feedErr, waitingErr error
	g.feed, feedErr = feed.New(factory, l, feed.Options{Clock: options.Clock, Logger: options.Logger, Config: options.Config, Changed: g.loop.Poke})
	g.waiting, waitingErr = waiting.Watch(pods, options.Clock, g.loop.Poke)
	g.standIns = standin.New(options.Args, home, l, g.waiting, g.serves)
	_, watchErr := pods.AddEventHandler(cache.ResourceEventHandlerFuncs{UpdateFunc: g.onPodUpdate})
	return g, errors.Join(feedErr, waitingErr, watchErr, feed.Slim(factory))
}

// Verdict is the answer to one review.
type Verdict struct {
	// Refusal says why the pod does not fit, whether or not it is denied.
	Refusal *judge.Refusal
	Denied  bool
	// Audited says that the gate only reports on such a write.
	Audited bool
	// LetThrough says why a refused binding is allowed all the same, or is empty.
	LetThrough Excuse
	// Denials counts this pod's denials in a row.
	Denials int
	// After lists bindings that this write must not overtake. Delay the answer
	// until Landed is true of them, or for Deadline.
	After []types.UID
}

// LivePods asks the API server itself which pods are on the node.
type LivePods func() ([]types.UID, error)

// Bind reviews a pod's binding. Unless it may deny, it only records it.
//
// The scheduler may have seen a pod leave before the gate has. Denying it then
// would cost a preemptor its room, so live, if not nil, is asked first.
func (g *Gate) Bind(pod *v1.Pod, nodeName string, mayDeny bool, live LivePods) (v Verdict) {
	past, enforces := g.beginReview(pod)
	now, write := g.write(pod, nodeName, mayDeny && enforces, reservationTimeout)
	write.RetryAfter = retryAfter(past.holds)
	v.Audited = !enforces

	v.Refusal, v.After = g.ledger.Arbitrate(write, now)
	isDenied := func() bool { return v.Refusal != nil && !write.Unstoppable }
	if isDenied() && v.Refusal.Cause.IsAboutRoom() && live != nil && g.forgetDeparted(nodeName, live) {
		v.Refusal, v.After = g.ledger.Arbitrate(write, now)
	}
	var refused *refusedBinding
	if isDenied() {
		refused = g.refusedBinding(write, v.Refusal, past, now)
		v.LetThrough = g.excuse(refused)
	}
	if v.LetThrough != "" {
		write.Unstoppable = true
		g.ledger.Arbitrate(write, now)
	}
	v.Denied = isDenied()
	v.Denials = g.endReview(pod, refused, v.Denied, now)
	if !enforces || !mayDeny {
		v.After = nil
	}
	return v
}

func (g *Gate) forgetDeparted(nodeName string, live LivePods) (forgot bool) {
	believed := g.ledger.BoundTo(nodeName)
	there, err := live()
	if err != nil {
		return false
	}
	for _, uid := range believed {
		if !slices.Contains(there, uid) {
			g.ledger.ForgetPod(uid, g.options.Clock.Now())
			forgot = true
		}
	}
	return forgot
}

// Create reviews the creation of a pod with its nodeName.
func (g *Gate) Create(pod *v1.Pod, mayDeny bool) Verdict {
	// A kubelet runs a static pod with or without its mirror, and makes room for a critical one.
	now, write := g.write(pod, pod.Spec.NodeName, mayDeny && g.options.DenyNodeName && !kubetypes.IsCriticalPod(pod), bypassTimeout)
	refusal, overtaken := g.ledger.Bypass(write, now)
	switch {
	case kubetypes.IsMirrorPod(pod):
		return Verdict{}
	case refusal != nil && !write.Unstoppable:
		return Verdict{Refusal: refusal, Denied: true}
	default:
		return Verdict{Refusal: refusal, After: g.inForce(overtaken)}
	}
}

// Resize reviews a bound pod's resize, and never denies it.
func (g *Gate) Resize(resized *v1.Pod) Verdict {
	now := g.options.Clock.Now()
	return Verdict{After: g.inForce(g.ledger.Grow(resized, now, now.Add(bypassTimeout)))}
}

func (g *Gate) write(pod *v1.Pod, nodeName string, mayDeny bool, timeout time.Duration) (time.Time, ledger.Write) {
	now := g.options.Clock.Now()
	// A node that has none of an extended resource gets it through a claim, or
	// the scheduler would not have chosen it.
	cost := admission.NewPod(pod).WithClaimable(func(v1.ResourceName) bool { return true })
	return now, ledger.Write{
		Pod: pod, Cost: cost, Node: nodeName, Lapses: now.Add(timeout),
		Unstoppable: !mayDeny || g.options.Args.Mode == config.Audit,
	}
}

// inForce leaves Audit with no effect on any write.
func (g *Gate) inForce(after []types.UID) []types.UID {
	if g.options.Args.Mode == config.Audit {
		return nil
	}
	return after
}

// Landed reports whether the watch has shown the outcome of all these bindings.
func (g *Gate) Landed(uids []types.UID) bool { return !slices.ContainsFunc(uids, g.ledger.Reserved) }

// Synced reports whether the gate has had every informer's first list.
func (g *Gate) Synced() bool { return g.feed.Synced() }

// Unbound returns a pod from the gate's cache. known is false if the watch has
// yet to show it, and pod is nil for one that is bound.
func (g *Gate) Unbound(namespace, name string, uid types.UID) (pod *v1.Pod, known bool) {
	object, _, _ := g.pods.GetByKey(namespace + "/" + name) // a store in memory cannot fail
	switch cached := object.(type) {
	case *v1.Pod:
		if cached.UID != uid && uid != "" {
			return nil, false
		}
		if cached.Spec.NodeName != "" {
			return nil, true
		}
		return cached, true
	case *feed.BoundPod:
		return nil, cached.UID == uid
	default:
		return nil, false
	}
}

// BoundTo lists the pods that the watch shows on a node.
func (g *Gate) BoundTo(nodeName string) []types.UID { return g.ledger.BoundTo(nodeName) }

// HeldBackMilliCPU returns the CPU that is kept for pods that are not on their nodes yet.
func (g *Gate) HeldBackMilliCPU() int64 {
	milliCPU, _ := g.ledger.HeldBack(g.options.Clock.Now())
	return milliCPU
}
