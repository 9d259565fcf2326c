package ledger

// A node owes room to each DaemonSet pod that belongs on it and is not there.
//
// Bound: a pod that does not exist is owed for DaemonSetDebtTimeout from when
// the node became schedulable, the DaemonSet came to apply, or the pod
// vanished. A pod that exists is owed for as long as it waits and would fit.
// Once its scheduler has found that it does not, as for a missing volume, it is
// owed for that timeout, and for MaxHold whenever room opens.

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	daemonutil "k8s.io/kubernetes/pkg/controller/daemon/util"

	"github.com/preadmit/preadmit/pkg/admission"
)

type daemonSet struct {
	uid        types.UID
	holder     string
	since      time.Time
	generation *int64 // of the template
	placement  placement
	priority   int32
	cost       *admission.Pod
	// observed says that cost is that of a real pod, and so includes whatever
	// webhooks injected.
	observed bool
}

// SetDaemonSet records a new or changed DaemonSet, with the pod that the API
// server would store for its template.
func (l *Ledger) SetDaemonSet(set *appsv1.DaemonSet, pod *v1.Pod, at time.Time) {
	pod = pod.DeepCopy()
	daemonutil.AddOrUpdateDaemonPodTolerations(&pod.Spec)
	ds := &daemonSet{
		uid:       set.UID,
		holder:    "DaemonSet " + set.Namespace + "/" + set.Name,
		since:     at,
		placement: placementOf(pod),
		priority:  corev1helpers.PodPriority(pod),
		cost:      admission.NewPod(pod),
	}
	ds.generation, _ = daemonutil.GetTemplateGeneration(set) // without one, no pod counts as current

	l.mu.Lock()
	defer l.mu.Unlock()
	if old, ok := l.daemonSets[set.UID]; ok {
		ds.since = old.since
	}
	l.daemonSets[set.UID] = ds
	for _, a := range l.accounts {
		if !ds.observed && a.daemonPods[ds.uid] > 0 {
			for _, entry := range a.bound {
				ds.observe(entry.Resident)
			}
		}
		l.reconcileDaemonDebt(a, ds, at)
		l.touch(a, at)
	}
}

// ForgetDaemonSet records that a DaemonSet will create no more pods.
func (l *Ledger) ForgetDaemonSet(uid types.UID, at time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.daemonSets, uid)
	for _, a := range l.accounts {
		if _, owed := a.daemonDebts[uid]; owed {
			delete(a.daemonDebts, uid)
			l.touch(a, at)
		}
	}
}

// observe takes the cost from the first pod made from the current template.
func (ds *daemonSet) observe(pod *Resident) bool {
	if ds.observed || pod.daemonSet != ds.uid || ds.generation == nil || pod.template != *ds.generation {
		return false
	}
	ds.cost, ds.observed = pod.cost, true
	return true
}

// reconcileDaemonDebt opens or closes a debt. It leaves an open one alone, even
// a lapsed one, so that nothing renews it.
func (l *Ledger) reconcileDaemonDebt(a *account, ds *daemonSet, at time.Time) {
	// The controller creates the pod only when the start-up taints go, which
	// is the very moment that waiting pods are bound.
	if a.node == nil || a.daemonPods[ds.uid] > 0 || !ds.placement.allows(a.node, l.args.StartupTaints) {
		delete(a.daemonDebts, ds.uid)
	} else if _, open := a.daemonDebts[ds.uid]; !open {
		a.daemonDebts[ds.uid] = latest(at, ds.since)
	}
}

func (l *Ledger) addDaemonPod(a *account, entry *podEntry) {
	uid := entry.daemonSet
	if uid == "" {
		return
	}
	a.daemonPods[uid]++
	delete(a.daemonDebts, uid)
	if ds, ok := l.daemonSets[uid]; ok && ds.observe(entry.Resident) {
		for _, other := range l.accounts {
			l.remember(other, nil)
		}
	}
}

func (l *Ledger) removeDaemonPod(a *account, entry *podEntry, at time.Time) {
	uid := entry.daemonSet
	if uid == "" {
		return
	}
	if a.daemonPods[uid]--; a.daemonPods[uid] == 0 {
		delete(a.daemonPods, uid)
	}
	if ds, ok := l.daemonSets[uid]; ok {
		l.reconcileDaemonDebt(a, ds, at)
	}
}

func (l *Ledger) daemonSetClaims(claims []claim, a *account, early podSet) []claim {
	for uid, since := range a.daemonDebts {
		if early.has(func(pod *Resident) bool { return pod.daemonSet == uid }) {
			continue
		}
		ds := l.daemonSets[uid]
		claims = append(claims, claim{
			kind: daemonSetClaim, holder: ds.holder, pod: ds.cost, priority: ds.priority,
			until: latest(since, a.schedulableSince).Add(l.args.DaemonSetDebtTimeout.Duration),
		})
	}
	return claims
}

// nominationTimeout outlasts a victim's default grace period, and its preemptor's backoff.
// Were the room kept only for MaxHold, the victim's replacement would take it, to be preempted again.
const nominationTimeout = 45 * time.Second

// expectedClaims covers pods that exist and are meant for the node: those of
// DaemonSets, and those that another scheduler has nominated.
func (l *Ledger) expectedClaims(claims []claim, a *account, early podSet) []claim {
	for uid, entry := range a.expected {
		if !seeksPlace(entry.pod) || early.has(func(pod *Resident) bool { return pod.uid == uid }) {
			continue
		}
		if allowed := placementOf(entry.pod); a.node != nil && !allowed.allows(a.node, l.args.StartupTaints) {
			continue
		}
		c := claim{kind: daemonSetClaim, holder: entry.holder(), pod: entry.cost, uid: uid, priority: corev1helpers.PodPriority(entry.pod)}
		switch {
		case entry.daemonSet == "" && l.ownsAll:
			c.kind, c.until = preemptorClaim, entry.placedAt.Add(nominationTimeout)
		case entry.daemonSet == "":
			c.kind, c.until = nominationClaim, entry.placedAt.Add(nominationTimeout)
		case phaseOf(entry.pod) == rivalParked && entry.pod.Status.NominatedNodeName == "":
			timeout := latest(entry.since, a.schedulableSince).Add(l.args.DaemonSetDebtTimeout.Duration)
			c.until = latest(timeout, a.openedAt.Add(l.args.MaxHold.Duration))
		}
		claims = append(claims, c)
	}
	return claims
}

// daemonSetOf returns the UID of the pod's DaemonSet, or "".
func daemonSetOf(pod *v1.Pod) types.UID {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == "DaemonSet" {
		return owner.UID
	}
	return ""
}
