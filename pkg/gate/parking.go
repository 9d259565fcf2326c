package gate

// A pod that can run nowhere is denied at least every 10 s, and hundreds of them
// would use up their scheduler's API rate. So once a workload's pods are refused by
// every node for a lasting cause, its new pods are parked: they get a scheduling
// gate when they are created, and their scheduler leaves them alone.
//
// Bound: a pod is released when a node would admit it, when its scheduler no
// longer picks the nodes that refuse it, or as a trial. Any leader releases it.

import (
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"github.com/preadmit/preadmit/internal/marks"
	"github.com/preadmit/preadmit/pkg/internal/ledger"
	"github.com/preadmit/preadmit/pkg/internal/ledger/survey"
	"github.com/preadmit/preadmit/pkg/internal/reconcile"
	"github.com/preadmit/preadmit/pkg/internal/waiting"
)

const (
	// parkingInterval is how often the parked pods are looked at.
	parkingInterval = 500 * time.Millisecond
	// parkingLinger is how long a workload's creations are shown to the gate after its last denial.
	parkingLinger = time.Minute
	// mostWorkloads bounds the expression that the API server runs on each creation of a pod.
	mostWorkloads = 500
)

// workload is one whose pods have been denied for a lasting cause. A stored one is never changed.
type workload struct {
	// denied is its last such pod. It is nil for a workload that another leader parked.
	denied   *v1.Pod
	deniedAt time.Time
	// preempts says that its pods evict others in vain, so that even a full node is a trap.
	preempts bool
}

// parking is the leader's view of the parked pods. Only its loop changes it.
type parking struct {
	lookAt time.Time
	// lots has an entry for each controller whose new pods are shown to the gate. It needs the gate's lock.
	lots map[types.UID]*lot
	// announced has the parked pods that have had their event, and needs the gate's lock too.
	announced sets.Set[types.UID]
	// released has those that may go, until the watch shows that.
	released []*waiting.Pod
	// checked has the last denial of each workload that was found to have a node to go to.
	checked map[types.UID]time.Time
}

// mayBeParked leaves out DaemonSet pods, whose controller backs off by itself, and critical pods, which must not depend on us.
func mayBeParked(pod *v1.Pod) bool {
	return metav1.GetControllerOfNoCopy(pod) != nil && !ledger.Exempt(pod) && pod.Spec.NodeName == ""
}

// noteTrapped needs the gate's lock.
func (g *Gate) noteTrapped(b *refusedBinding) {
	// A scheduler may see a want of room for itself once it has caught up, so that must happen twice.
	isProven := !b.refusal.Cause.IsAboutRoom() || b.past.traps > 0
	controller := waiting.ControllerOf(b.Pod)
	last := g.workloads[controller]
	if !mayBeParked(b.Pod) || !isProven && last == nil {
		return
	}
	g.workloads[controller] = &workload{denied: b.Pod, deniedAt: b.at, preempts: b.preempted && isProven || last != nil && last.preempts}
}

// noteAdmitted is for a pod that has found a node. The rest of its workload may preempt again. It needs the gate's lock.
func (g *Gate) noteAdmitted(pod *v1.Pod) {
	controller := waiting.ControllerOf(pod)
	if w := g.workloads[controller]; w != nil && w.preempts {
		g.workloads[controller] = &workload{denied: w.denied, deniedAt: w.deniedAt}
	}
}

func (g *Gate) preemptsInVain(pod *v1.Pod) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	w := g.workloads[waiting.ControllerOf(pod)]
	return w != nil && w.preempts
}

// Park reports whether a pod that is being created should get our scheduling gate.
func (g *Gate) Park(pod *v1.Pod) bool {
	controller := waiting.ControllerOf(pod)
	g.mu.Lock()
	w, isShown, enforces := g.workloads[controller], g.parking.lots[controller] != nil, g.enforces(pod.Spec.SchedulerName)
	g.mu.Unlock()
	if w == nil || !isShown || !enforces || !mayBeParked(pod) || marks.IsParked(pod) {
		return false
	}
	return w.isTrapped(g.surveys.recent(g.options.Clock.Now()).OutlookOf(survey.NewPod(pod, false)))
}

func (w *workload) isTrapped(outlook survey.Outlook) bool {
	return outlook.IsHopeless() || w.preempts && outlook.Admitting == ""
}

func (g *Gate) planParking(cluster *assumptions, wishes *reconcile.Wishes, now time.Time) {
	p := &g.parking
	g.openLots(cluster, now)
	if now.Before(p.lookAt) {
		wishes.AskAgain(p.lookAt)
	} else {
		g.lookAtParked(cluster, wishes, now)
	}
	p.released = slices.DeleteFunc(p.released, func(pod *waiting.Pod) bool {
		current := g.waiting.Get(pod.UID)
		return current == nil || !marks.IsParked(current.Pod)
	})
	for _, pod := range p.released {
		wishes.Release = append(wishes.Release, pod.Pod)
	}
	wishes.Parking = slices.Sorted(maps.Keys(p.lots))
	wishes.Parking = wishes.Parking[:min(len(wishes.Parking), mostWorkloads)]
	if len(p.lots) > 0 {
		wishes.AskAgain(p.lookAt)
	}
}

// openLots starts to park the workloads whose latest denied pod has nowhere to go.
func (g *Gate) openLots(cluster *assumptions, now time.Time) {
	p := &g.parking
	g.mu.Lock()
	maps.DeleteFunc(g.workloads, func(uid types.UID, w *workload) bool {
		return p.lots[uid] == nil && now.Sub(w.deniedAt) > parkingLinger
	})
	workloads := maps.Clone(g.workloads)
	g.mu.Unlock()
	checked := map[types.UID]time.Time{}
	for controller, w := range workloads {
		checked[controller] = w.deniedAt
		if p.lots[controller] != nil || w.denied == nil || p.checked[controller].Equal(w.deniedAt) {
			continue
		}
		if w.isTrapped(cluster.survey().OutlookOf(survey.NewPod(w.denied, false))) {
			g.options.Logger.V(2).Info("Parking the new pods of a workload that no node would admit", "pod", klog.KObj(w.denied))
			g.mu.Lock()
			p.lots[controller] = g.newLot(now)
			g.mu.Unlock()
		}
	}
	p.checked = checked
}

func (g *Gate) lookAtParked(cluster *assumptions, wishes *reconcile.Wishes, now time.Time) {
	p := &g.parking
	p.lookAt = now.Add(parkingInterval)
	byController, order := map[types.UID][]*waiting.Pod{}, []types.UID{}
	parked := sets.New[types.UID]()
	for _, pod := range g.waiting.Where(func(pod *waiting.Pod) bool {
		return marks.IsParked(pod.Pod) || p.lots[waiting.ControllerOf(pod.Pod)] != nil
	}) {
		controller := waiting.ControllerOf(pod.Pod)
		if byController[controller] == nil {
			order = append(order, controller)
		}
		byController[controller] = append(byController[controller], pod)
		if marks.IsParked(pod.Pod) {
			parked.Insert(pod.UID)
		}
	}
	g.mu.Lock()
	for _, controller := range order {
		if p.lots[controller] == nil {
			p.lots[controller] = g.newLot(now)
		}
		if g.workloads[controller] == nil {
			g.workloads[controller] = &workload{deniedAt: now}
		}
	}
	workloads := maps.Clone(g.workloads)
	announced := p.announced
	p.announced = parked
	g.mu.Unlock()

	for _, controller := range order {
		pods := byController[controller]
		g.mu.Lock()
		enforces := g.enforces(pods[0].Spec.SchedulerName)
		g.mu.Unlock()
		look := lotLook{lot: p.lots[controller], workload: workloads[controller], pods: pods, released: p.released, announced: announced, cluster: cluster, now: now}
		p.released = append(p.released, look.release(enforces, wishes)...)
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	maps.DeleteFunc(p.lots, func(controller types.UID, _ *lot) bool {
		hasParked := slices.ContainsFunc(byController[controller], func(pod *waiting.Pod) bool { return parked.Has(pod.UID) })
		return !hasParked && now.Sub(g.workloads[controller].deniedAt) > parkingLinger
	})
}
