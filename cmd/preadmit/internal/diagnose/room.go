package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/apimachinery/pkg/util/version"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	v1helper "k8s.io/kubernetes/pkg/apis/core/v1/helper"
	kubetypes "k8s.io/kubernetes/pkg/kubelet/types"

	"github.com/preadmit/preadmit/internal/causes"
	"github.com/preadmit/preadmit/pkg/admission"
)

// The kubelet's known faults in counting.
const (
	countsFinishedPods = "kubelets from 1.22.0 still count a pod for a moment after they report it finished (kubernetes/kubernetes#106884); 1.22.9, 1.23.6 and 1.24 fix that"
	countsRejectedPods = "a kubelet can count a pod that it has just rejected (kubernetes/kubernetes#135296, reported for 1.34); no release up to 1.37.3 fixes that"
)

func hasFinishedPodBug(kubelet string) bool {
	v, err := version.ParseGeneric(kubelet)
	return err == nil && v.Major() == 1 && (v.Minor() == 22 && v.Patch() < 9 || v.Minor() == 23 && v.Patch() < 6)
}

func (q *inquiry) node() *v1.Node { return cmp.Or(q.nodes[q.Node], &v1.Node{}) }

func (q *inquiry) format(amount int64) string { return Amount(q.finding.Resource, amount) }

// weighNumbers needs only the message.
func (q *inquiry) weighNumbers() {
	a := q.finding.Arithmetic
	isDevice := v1helper.IsExtendedResourceName(a.Resource)
	switch {
	case a.Capacity == 0:
		const why = "the kubelet saw none of it on its node, as it does until it has finished starting"
		q.ruleOut(causes.Race, causes.StaticPod, causes.OtherScheduler, causes.DaemonSetPod, causes.KubeletBug, causes.Overhead, causes.Resize, causes.Miscount)
		q.favour(causes.Readmission, sign, why)
		q.favour(causes.NodeShrank, sign+hint, why)
		if isDevice {
			q.favour(causes.Device, telltale, "the kubelet saw none of it on its node")
		}
	case a.Requested > a.Capacity:
		q.ruleOut(causes.Race, causes.StaticPod, causes.OtherScheduler, causes.DaemonSetPod, causes.KubeletBug, causes.Overhead, causes.Resize)
		q.favour(causes.TooLarge, sign, "no scheduler places a pod on a node that has less in all")
		q.favour(causes.NodeName, sign, "it asks for more than the whole node has, which no scheduler allows")
		q.favour(causes.NodeShrank, hint, "")
	case a.Used/2 > a.Capacity:
		q.favour(causes.KubeletBug, 2*telltale, "the kubelet counted more than twice what its node has: "+countsRejectedPods)
	case a.Used > a.Capacity:
		const why = "the kubelet counted more than its node has, so it had admitted pods under a larger capacity"
		q.favour(causes.Readmission, sign, why)
		q.favour(causes.NodeShrank, sign, why)
		q.favour(causes.KubeletBug, sign-hint, countsRejectedPods)
		q.favour(causes.Overhead, hint, "")
	}
	if !isDevice {
		q.ruleOut(causes.Device)
	} else if a.Capacity > 0 {
		q.favour(causes.Device, hint, "a device may have become unhealthy")
	}
	if a.Requested <= a.Capacity {
		q.ruleOut(causes.TooLarge)
	}
	if books := admission.NewNode(q.node(), false); books.Allocatable(a.Resource) >= a.Requested+a.Used {
		q.favour(causes.NodeShrank, sign, fmt.Sprintf("the node's status shows %s, with which the pod fits", q.format(books.Allocatable(a.Resource))))
	}
}

func (q *inquiry) weighNode() {
	node := q.node()
	if hasFinishedPodBug(node.Status.NodeInfo.KubeletVersion) {
		q.favour(causes.KubeletBug, sign, "its kubelet is "+node.Status.NodeInfo.KubeletVersion+", and "+countsFinishedPods)
	}
	if age := q.when.Sub(node.CreationTimestamp.Time); !q.when.IsZero() && age >= 0 && age < startWindow {
		why := "the node was " + duration.HumanDuration(age) + " old"
		q.favour(causes.StaticPod, hint, why)
		q.favour(causes.DaemonSetPod, hint, why)
	}
}

// share is one cause's part of what the kubelet counted.
type share struct {
	cause  causes.Cause
	what   string
	amount int64
	pods   []string
}

func (s *share) add(pod *v1.Pod, amount int64) {
	if amount > 0 {
		s.amount += amount
		s.pods = append(s.pods, nameOf(pod))
	}
}

// census sorts the pods that were on a node when it rejected one.
type census struct {
	counted                                                                  int64
	overhead, lateMirrors, daemons, pinned, rivals, mirrors, resized, recent share
	// finished and rejected are not counted.
	finished, rejected share
}

// endOf returns when a pod that has ended last ran, or the zero time if it never did.
func endOf(pod *v1.Pod) (end time.Time) {
	for _, c := range pod.Status.ContainerStatuses {
		if ended := c.State.Terminated; ended != nil && ended.FinishedAt.After(end) {
			end = ended.FinishedAt.Time
		}
	}
	return end
}

func (q *inquiry) takeCensus() census {
	c := census{
		overhead:    share{cause: causes.Overhead, what: "overhead counted a second time"},
		lateMirrors: share{cause: causes.StaticPod, what: "in static pods that were mirrored only later"},
		daemons:     share{cause: causes.DaemonSetPod, what: "in DaemonSet pods that came at the same time"},
		pinned:      share{cause: causes.NodeName, what: "in pods that were created with their nodeName at the same time"},
		rivals:      share{cause: causes.OtherScheduler, what: "in pods that another scheduler bound at the same time"},
		mirrors:     share{cause: causes.StaticPod, what: "in static pods that were mirrored at the same time"},
		resized:     share{cause: causes.Resize, what: "in pods that have been resized"},
		recent:      share{cause: causes.Race, what: "in pods that came at the same time"},
	}
	node := q.node()
	name := q.finding.Resource
	books := admission.NewNode(node, admission.CountsOverheadTwice(node.Status.NodeInfo.KubeletVersion))
	for _, other := range slices.Concat(q.podsOn[q.Node], q.endedNear()) {
		gap := q.when.Sub(arrival(other))
		cost := books.Cost(admission.NewPod(other), name)
		isMirror := kubetypes.IsMirrorPod(other)
		end := endOf(other)
		switch {
		case other.Name == q.Pod && other.Namespace == q.Namespace, gap < 0 && (!isMirror || gap < -startWindow):
		case podutil.IsPodTerminal(other) && end.IsZero():
			c.rejected.add(other, cost)
		case podutil.IsPodTerminal(other) && end.Before(q.when):
			c.finished.add(other, cost)
		default:
			c.counted += cost
			if len(other.Spec.Overhead) > 0 {
				c.overhead.add(other, cost-(&admission.Node{}).Cost(admission.NewPod(&v1.Pod{Spec: other.Spec}), name))
			}
			if s := q.shareOf(&c, other, gap < raceWindow); s != nil {
				s.add(other, cost)
			}
		}
	}
	return c
}

// endedNear returns the pods that have ended since, or just before. A loop leaves thousands, so it takes few of those.
func (q *inquiry) endedNear() (pods []*v1.Pod) {
	rejected := 0
	for _, pod := range q.endedOn[q.Node] {
		if end := endOf(pod); !end.IsZero() && q.when.Sub(end) < raceWindow {
			pods = append(pods, pod)
		} else if gap := q.when.Sub(arrival(pod)); end.IsZero() && gap >= 0 && gap <= time.Second && pod.Name != q.Pod && rejected < 1 {
			pods = append(pods, pod)
			rejected++
		}
	}
	return pods
}

// shareOf returns the share that a neighbour belongs to, or nil for one that had long been there unchanged.
func (q *inquiry) shareOf(c *census, other *v1.Pod, isRecent bool) *share {
	isMirror := kubetypes.IsMirrorPod(other)
	if isMirror && other.CreationTimestamp.After(q.when) {
		return &c.lateMirrors
	}
	if isRecent || isMirror && q.when.Sub(other.CreationTimestamp.Time) < raceWindow {
		switch q.newcomer(other).Cause() {
		case causes.StaticPod:
			return &c.mirrors
		case causes.NodeName:
			return &c.pinned
		case causes.DaemonSetPod:
			return &c.daemons
		case causes.OtherScheduler:
			return &c.rivals
		}
	}
	switch {
	case other.Generation > 1 && other.DeletionTimestamp == nil:
		return &c.resized
	case isRecent:
		return &c.recent
	default:
		return nil
	}
}

// newcomer infers from the input how a neighbour came to the node.
func (q *inquiry) newcomer(other *v1.Pod) causes.Newcomer {
	template := q.templateOf(other)
	ours := q.scheduler()
	theirs := other.Spec.SchedulerName
	return causes.Newcomer{
		Static:           kubetypes.IsMirrorPod(other),
		HadNodeName:      template != nil && template.NodeName != "",
		OfDaemonSet:      isDaemon(other),
		OfOtherScheduler: ours != "" && theirs != "" && ours != theirs,
	}
}

// scheduler is empty if the input does not show it.
func (q *inquiry) scheduler() string {
	if q.Object != nil {
		return q.Object.Spec.SchedulerName
	}
	return cmp.Or(q.scheduled, &event{}).from
}

// weighNeighbours sets the kubelet's count beside the pods that were on the node then.
func (q *inquiry) weighNeighbours() {
	f := q.finding
	if q.when.IsZero() || q.Node == "" || len(q.podsOn[q.Node])+len(q.endedNear()) == 0 && q.nodes[q.Node] == nil {
		q.general = append(q.general, "the node's other pods are not in the input")
		if q.Object != nil && len(q.Object.Spec.Overhead) > 0 {
			q.favour(causes.Overhead, sign, "the pod has RuntimeClass overhead, as its other replicas would")
		}
		return
	}
	c := q.takeCensus()
	missing := f.Used - c.counted
	sum := fmt.Sprintf("the pods that the input shows on the node at that time take %s", q.format(c.counted))
	if missing == 0 {
		sum += ": just what the kubelet counted"
	}
	q.general = append(q.general, sum)
	shares := []share{c.overhead, c.lateMirrors, c.daemons, c.pinned, c.rivals, c.mirrors, c.resized, c.recent}
	explained := false
	for i, s := range shares {
		why := fmt.Sprintf("%s of that is %s, without which it fits: %s", q.format(s.amount), s.what, some(s.pods))
		switch {
		case s.amount < f.ShortBy:
		case missing == 0 && (s.cause == causes.Overhead || i == 1): // the others depend on an order that timestamps do not show
			q.prove(s.cause, why)
		case s.cause == causes.Race:
			q.favour(causes.Race, hint, why)
		default:
			q.favour(s.cause, telltale+2-float64(i)/4, why)
			explained = true
		}
	}
	switch {
	case missing > 0 && (missing == c.finished.amount || missing == c.rejected.amount):
		q.weighKubeletBugs(c, missing)
	case missing >= f.ShortBy && !explained:
		why := fmt.Sprintf("the other %s is a pod that has been deleted since, or one that the API never showed", q.format(missing))
		q.favour(causes.StaticPod, sign+hint, why)
		q.favour(causes.Race, hint, why)
	case missing == 0 && !slices.ContainsFunc(shares, func(s share) bool { return s.amount > 0 }):
		const why = "none of those pods was new, so this was no race"
		q.ruleOut(causes.Race, causes.StaticPod, causes.OtherScheduler, causes.DaemonSetPod, causes.KubeletBug, causes.Overhead)
		q.favour(causes.NodeName, sign, why)
		q.favour(causes.Miscount, sign, why)
		q.favour(causes.Resize, hint, "")
	}
	if scheduler := q.scheduler(); scheduler != "" && scheduler != v1.DefaultSchedulerName && !strings.HasPrefix(scheduler, "preadmit") {
		q.favour(causes.Miscount, hint+hint, "it was placed by "+scheduler)
		q.favour(causes.OtherScheduler, hint, "")
	}
}

func (q *inquiry) weighKubeletBugs(c census, missing int64) {
	kubelet := q.node().Status.NodeInfo.KubeletVersion
	if missing == c.rejected.amount {
		// In a loop, a pod that has been deleted since is as good an answer.
		var weight float64 = telltale
		if missing == q.finding.Requested {
			weight = hint
		}
		q.favour(causes.KubeletBug, weight,
			fmt.Sprintf("the other %s is what %s asked for, which was rejected a moment before; %s", q.format(missing), some(c.rejected.pods), countsRejectedPods))
		return
	}
	why := fmt.Sprintf("the other %s is in pods that had just finished: %s", q.format(missing), some(c.finished.pods))
	if hasFinishedPodBug(kubelet) {
		q.prove(causes.KubeletBug, why)
	} else {
		q.favour(causes.KubeletBug, telltale, why)
	}
}

// weighPlacement is for a rejection over labels, taints or a host port.
func (q *inquiry) weighPlacement() {
	if q.Object == nil {
		return
	}
	if node := q.nodes[q.Node]; node != nil && admission.NeedsOf(q.Object).CheckPlacement(node) != nil {
		q.favour(causes.NodeChanged, sign, "the node still does not allow the pod")
		q.favour(causes.NodeName, hint, "")
	} else if node != nil {
		q.favour(causes.NodeChanged, 0, "the node allows the pod now")
	}
	for _, other := range q.podsOn[q.Node] {
		var books admission.Node
		books.AddBound(admission.NewPod(other))
		if !books.HoldsPortOf(admission.NewPod(q.Object)) || !q.allows(causes.HostPort) {
			continue
		}
		q.general = append(q.general, nameOf(other)+" holds the port")
		suspects := &census{
			rivals:      share{cause: causes.OtherScheduler},
			mirrors:     share{cause: causes.StaticPod},
			lateMirrors: share{cause: causes.StaticPod},
		}
		isRecent := q.when.Sub(arrival(other)) < raceWindow
		if s := q.shareOf(suspects, other, isRecent); s != nil {
			q.favour(s.cause, sign, "")
		}
	}
}
