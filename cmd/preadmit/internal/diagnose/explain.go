package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/preadmit/preadmit/internal/causes"
	"github.com/preadmit/preadmit/pkg/admission"
	"github.com/preadmit/preadmit/simulator/source/inventory"
)

// Sighting is one report of a pod's trouble. Any field may be missing.
type Sighting struct {
	Namespace, Pod, Node string
	Reason, Message      string
	Source               string
	// Object is the pod, as far as it is known.
	Object *v1.Pod
	// Neighbours are the running pods on its node, where only a paste shows them.
	Neighbours []*v1.Pod
	// HasRun says that the pod's containers had been started.
	HasRun bool
	// Cause and its Evidence are set where a replay has shown them.
	Cause    causes.Cause
	Evidence []string
	// At is when an event reported it.
	At time.Time

	uid types.UID
	// clues, wasScheduled and lacksScheduled are from a paste.
	clues                        []clue
	wasScheduled, lacksScheduled bool
	// siblings counts the troubled pods whose names differ from its own only in their last letters.
	siblings int
}

// Explanation is the outcome of Explain.
type Explanation struct {
	Findings []Finding `json:"findings"`
	Groups   []Group   `json:"groups,omitempty"`
	// Cleanup has the commands that delete the dead pods.
	Cleanup []string `json:"cleanup,omitempty"`
	Notes   []string `json:"notes,omitempty"`
}

// Explain makes one finding of all the reports of each pod, among the sightings
// and the cluster's objects. With a namespace it leaves out other pods.
func Explain(cluster *inventory.Inventory, sightings []Sighting, namespace string) Explanation {
	scene := newScene(cluster)
	e := Explanation{Findings: []Finding{}}
	all := byPod(append(scene.sightings(cluster), sightings...))
	siblings := map[string]int{}
	familyOf := func(s Sighting) string { return s.Namespace + "/" + generatedName.ReplaceAllString(s.Pod, "$1") }
	for _, reports := range all {
		siblings[familyOf(reports[0])]++
	}
	for _, reports := range all {
		if f := scene.explain(reports, siblings[familyOf(reports[0])]); namespace == "" || cmp.Or(f.Namespace, namespace) == namespace {
			e.Findings = append(e.Findings, f)
		}
	}
	// A pod that waits for room is no news beside pods that died.
	if slices.ContainsFunc(e.Findings, func(f Finding) bool { return f.Cause != causes.Unschedulable }) {
		e.Findings = slices.DeleteFunc(e.Findings, func(f Finding) bool { return f.Cause == causes.Unschedulable })
	}
	slices.SortStableFunc(e.Findings, func(a, b Finding) int {
		return cmp.Or(compareBool(b.Admission, a.Admission), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Pod, b.Pod))
	})
	e.Groups = scene.groups(e.Findings, namespace)
	e.Cleanup = cleanup(e.Findings)
	return e
}

func compareBool(a, b bool) int { return strings.Compare(strconv.FormatBool(a), strconv.FormatBool(b)) }

func (sc *scene) sightings(cluster *inventory.Inventory) (sightings []Sighting) {
	for _, item := range cluster.Items() {
		if pod, ok := item.Object.(*v1.Pod); ok {
			if s, troubled := SightingOf(pod); troubled {
				s.Source = item.Origin.String()
				sightings = append(sightings, s)
			}
		}
	}
	for _, e := range sc.events {
		s := Sighting{
			Namespace: e.about.Namespace,
			Pod:       e.about.Name,
			Node:      e.node,
			Reason:    e.reason,
			Message:   e.message,
			Source:    e.source,
			At:        e.at,
			uid:       e.about.UID,
		}
		// An event outlives its trouble, so one about a pod that is there counts only if the pod shows it too.
		isFine := false
		if pod := sc.pods[s.Namespace+"/"+s.Pod]; pod != nil && e.about.Kind == "Pod" {
			_, troubled := SightingOf(pod)
			isFine = !troubled && pod.Status.Phase != v1.PodFailed
			if p := classify(s.Reason, s.Message); p != nil && p.admission && (pod.Status.Phase == v1.PodPending || pod.Status.Phase == v1.PodSucceeded || s.uid != "" && s.uid != pod.UID) {
				isFine = false // its status is late, it exited cleanly when it was rejected, or it was an earlier pod of the name
			}
		}
		p := classify(s.Reason, s.Message)
		switch {
		case p == nil, isFine, e.about.Kind == "Node":
		case p.cause == causes.Unschedulable && (len(sc.pods) > 0 || sc.wasEverScheduled(s)):
		case e.about.Kind != "Pod" && p.reason == "FailedCreate" && p.cause == causes.APIRefusal && !strings.Contains(lower(s.Message), "pod"):
		default:
			sightings = append(sightings, s)
		}
	}
	return sightings
}

// wasEverScheduled reports whether the pod has a Scheduled event, before the sighting or after it.
func (sc *scene) wasEverScheduled(s Sighting) bool {
	s.At = time.Time{}
	return sc.lifeOf(s).scheduled != nil
}

// SightingOf reads a pod's own status.
func SightingOf(pod *v1.Pod) (_ Sighting, troubled bool) {
	s := Sighting{
		Namespace: pod.Namespace,
		Pod:       pod.Name,
		Node:      pod.Spec.NodeName,
		Reason:    pod.Status.Reason,
		Message:   pod.Status.Message,
		Object:    pod,
		uid:       pod.UID,
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		s.HasRun = s.HasRun || c.RestartCount > 0 || c.ContainerID != "" || c.State.Running != nil || c.LastTerminationState.Terminated != nil
	}
	// A pod that runs can keep a reason from before.
	if classify(s.Reason, s.Message) != nil && (pod.Status.Phase != v1.PodRunning || !podutil.IsPodReady(pod)) {
		return s, true
	}
	_, disruption := podutil.GetPodCondition(&pod.Status, v1.DisruptionTarget)
	_, scheduled := podutil.GetPodCondition(&pod.Status, v1.PodScheduled)
	switch {
	case disruption != nil && strings.Contains(disruption.Message, "critical pod"):
		s.Reason = "Preempting"
		s.Message = disruption.Message
	case killedForMemory(pod) != nil:
		s.Reason = "OOMKilled"
		s.Message = ""
	case slices.ContainsFunc(pod.Status.ContainerStatuses, func(c v1.ContainerStatus) bool {
		return c.State.Waiting != nil && c.State.Waiting.Reason == "CrashLoopBackOff"
	}):
		s.Reason = "CrashLoopBackOff"
		s.Message = ""
	case scheduled != nil && scheduled.Reason == v1.PodReasonUnschedulable:
		s.Reason = "FailedScheduling"
		s.Message = scheduled.Message
	default:
		return s, false
	}
	return s, true
}

func killedForMemory(pod *v1.Pod) *v1.ContainerStatus {
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if ended := cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated); ended != nil && ended.Reason == "OOMKilled" {
			return &c
		}
	}
	return nil
}

func (sc *scene) explain(reports []Sighting, siblings int) Finding {
	s, p, sources := merge(reports)
	for _, r := range reports {
		if len(sc.podsOn[s.Node]) == 0 {
			sc.podsOn[s.Node] = r.Neighbours
		}
	}
	if scheduled := sc.lifeOf(s).scheduled; scheduled != nil && s.Node == "" {
		s.Node = scheduled.message[strings.LastIndex(scheduled.message, " ")+1:]
	}
	stored := sc.pods[s.Namespace+"/"+s.Pod]
	f := Finding{
		Pod:        s.Pod,
		Namespace:  s.Namespace,
		Node:       s.Node,
		Reason:     p.reason,
		Message:    s.Message,
		Sources:    sources,
		Owner:      sc.ownerOf(cmp.Or(s.Object, &v1.Pod{})),
		Admission:  p.admission,
		Cause:      p.cause,
		Certainty:  Known,
		Arithmetic: arithmeticOf(s.Message),
		isGone:     s.Object == nil && !s.At.IsZero() && (stored == nil && len(sc.pods) > 0 || stored != nil && s.uid != "" && s.uid != stored.UID),
	}
	s.siblings = siblings
	switch {
	case s.Cause != "":
		f.Cause = s.Cause
		f.Evidence = s.Evidence
	case p.cause == causes.OutOfMemoryKill:
		describeKill(&f, s.Object)
	case p.admission && p.cause != causes.VolumeLimit && p.cause != causes.DiskFull:
		sc.inquire(&f, s, p)
	case (p.cause == causes.Eviction || p.cause == causes.CrashLoop) && s.Message == "" && s.Object == nil:
		f.Certainty = Likely
		f.Settle = describePod(&f)
		f.Evidence = []string{onlyAReason}
		if p.cause == causes.Eviction {
			f.Alternatives = []Alternative{{Cause: causes.Pressure, If: "its message says that the node had a condition"}}
		}
	}
	f.Remedies = remediesFor(f.Cause, f.Reason)
	if f.bypasses && f.Cause != causes.Readmission {
		f.Remedies = withoutSchedulers(f.Remedies)
	}
	return f
}

const onlyAReason = "only the reason is here, and it takes the pod's message to tell its causes apart"

// inquire ranks the causes of a rejection by all that the input holds.
func (sc *scene) inquire(f *Finding, s Sighting, p *phrase) {
	q := &inquiry{
		scene:    sc,
		ranking:  newRanking(allowedBy(p, s.Message)...),
		Sighting: s,
		life:     sc.lifeOf(s),
		finding:  f,
		when:     s.At,
	}
	if s.Object != nil {
		// An event can be seconds late. A kubelet that restarts may keep the pod's first start time.
		if started := arrival(s.Object); q.when.Sub(started) < raceWindow {
			q.when = started
		}
	}
	q.weighRestart()
	q.weighBypass()
	q.weighNode()
	switch {
	case f.Arithmetic != nil && f.ShortBy <= 0:
		f.Arithmetic = nil
		q.general = []string{"by these numbers the pod fits, so the message may have been cut or altered"}
	case f.Arithmetic != nil && p.cause == causes.Race:
		q.weighNumbers()
		q.weighNeighbours()
	case s.Message == "" && len(q.weights) > 1:
		q.ruleOut(causes.TooLarge)
		q.general = []string{onlyAReason}
	default:
		q.weighPlacement()
	}
	for _, c := range s.clues {
		q.favour(c.cause, c.weight, c.why)
	}
	q.decide(f)
	if f.Certainty == Likely {
		f.Settle = q.howToSettle()
	}
}

func (q *inquiry) howToSettle() string {
	switch {
	case q.Message == "" && q.Object == nil:
		return describePod(q.finding)
	case len(q.nodes) == 0 || len(q.events) == 0:
		return "kubectl get pods,nodes,replicasets,events -A -o json | preadmit explain -"
	case q.finding.Cause == causes.StaticPod:
		return "kubectl debug node/" + argument(q.Node, "NODE") + " -it --image=busybox -- ls /host/etc/kubernetes/manifests"
	default:
		return "preadmit replay AUDIT-LOG --policy recorded --all"
	}
}

func arithmeticOf(message string) *Arithmetic {
	// Two of the numbers are added, so each must leave room for that.
	if r := outOf(message); r.Resource != "" && max(r.Requested, r.Used, r.Capacity) < 1<<62 {
		return arithmeticIn(r)
	}
	return nil
}

func arithmeticIn(r *admission.Rejection) *Arithmetic {
	return &Arithmetic{
		Resource:  r.Resource,
		Requested: r.Requested,
		Used:      r.Used,
		Capacity:  r.Capacity,
		ShortBy:   r.Requested + r.Used - r.Capacity,
	}
}

func describePod(f *Finding) string {
	if f.Namespace == "" {
		return "kubectl describe pod " + argument(f.Pod, "POD")
	}
	return fmt.Sprintf("kubectl describe pod -n %s %s", argument(f.Namespace, "NAMESPACE"), argument(f.Pod, "POD"))
}

func describeKill(f *Finding, pod *v1.Pod) {
	killed := killedForMemory(cmp.Or(pod, &v1.Pod{}))
	if killed == nil {
		f.Settle = describePod(f)
		f.Evidence = []string{"the container's request and limit are not in the input"}
		return
	}
	f.Memory = &Memory{Container: killed.Name}
	for container := range podutil.ContainerIter(&pod.Spec, podutil.AllContainers) {
		if request, ok := container.Resources.Requests[v1.ResourceMemory]; ok && container.Name == killed.Name {
			f.Request = request.String()
		}
		if limit, ok := container.Resources.Limits[v1.ResourceMemory]; ok && container.Name == killed.Name {
			f.Limit = limit.String()
		}
	}
	f.Evidence = []string{fmt.Sprintf("container %s has a memory request of %s and a limit of %s, and %s",
		killed.Name, cmp.Or(f.Request, "none"), cmp.Or(f.Limit, "none"), plural(int(killed.RestartCount), "restart"))}
}
