package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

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
	Cause    Cause
	Evidence []string
}

// Explanation is the outcome of Explain.
type Explanation struct {
	Findings []Finding `json:"findings"`
	// Cleanup has the commands that delete the dead pods.
	Cleanup []string `json:"cleanup,omitempty"`
	Notes   []string `json:"notes,omitempty"`
}

// Explain makes one finding of all the reports of each pod, among the sightings
// and the cluster's objects. With a namespace it leaves out other pods.
func Explain(cluster *inventory.Inventory, sightings []Sighting, namespace string) Explanation {
	scene := newScene(cluster)
	e := Explanation{Findings: []Finding{}}
	for _, reports := range byPod(append(sightingsIn(cluster), sightings...)) {
		if f := scene.explain(reports); namespace == "" || cmp.Or(f.Namespace, namespace) == namespace {
			e.Findings = append(e.Findings, f)
		}
	}
	// A pod that waits for room is no news beside pods that died.
	if slices.ContainsFunc(e.Findings, func(f Finding) bool { return f.Cause != Unschedulable }) {
		e.Findings = slices.DeleteFunc(e.Findings, func(f Finding) bool { return f.Cause == Unschedulable })
	}
	slices.SortStableFunc(e.Findings, func(a, b Finding) int {
		return cmp.Or(compareBool(b.Admission, a.Admission), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Pod, b.Pod))
	})
	e.Cleanup = cleanup(e.Findings)
	return e
}

func compareBool(a, b bool) int { return strings.Compare(strconv.FormatBool(a), strconv.FormatBool(b)) }

func sightingsIn(cluster *inventory.Inventory) (sightings []Sighting) {
	// An event outlives its trouble, so one about a pod that is there counts only if the pod shows it too.
	fine := map[string]bool{}
	for _, item := range cluster.Items() {
		if pod, ok := item.Object.(*v1.Pod); ok {
			s, troubled := SightingOf(pod)
			if s.Source, fine[pod.Namespace+"/"+pod.Name] = item.Origin.String(), !troubled; troubled {
				sightings = append(sightings, s)
			}
		}
	}
	for _, item := range cluster.Items() {
		var about v1.ObjectReference
		s := Sighting{Source: item.Origin.String()}
		switch event := item.Object.(type) {
		case *v1.Event:
			about, s.Reason, s.Message, s.Node = event.InvolvedObject, event.Reason, event.Message, event.Source.Host
		case *eventsv1.Event:
			about, s.Reason, s.Message, s.Node = event.Regarding, event.Reason, event.Note, event.DeprecatedSource.Host
		default:
			continue
		}
		s.Namespace, s.Pod = about.Namespace, about.Name
		switch p := classify(s.Reason, s.Message); {
		case p == nil, p.cause == Unschedulable && len(fine) > 0, about.Kind == "Node":
		case about.Kind == "Pod" && fine[s.Namespace+"/"+s.Pod] && !p.admission:
		case about.Kind != "Pod" && p.reason == "FailedCreate" && p.cause == APIRefusal && !strings.Contains(lower(s.Message), "pod"):
		default:
			sightings = append(sightings, s)
		}
	}
	return sightings
}

// SightingOf reads a pod's own status.
func SightingOf(pod *v1.Pod) (_ Sighting, troubled bool) {
	s := Sighting{Namespace: pod.Namespace, Pod: pod.Name, Node: pod.Spec.NodeName, Reason: pod.Status.Reason, Message: pod.Status.Message, Object: pod}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		s.HasRun = s.HasRun || c.RestartCount > 0 || c.ContainerID != "" || c.State.Running != nil || c.LastTerminationState.Terminated != nil
	}
	if classify(s.Reason, s.Message) != nil {
		return s, true
	}
	_, disruption := podutil.GetPodCondition(&pod.Status, v1.DisruptionTarget)
	_, scheduled := podutil.GetPodCondition(&pod.Status, v1.PodScheduled)
	switch {
	case disruption != nil && strings.Contains(disruption.Message, "critical pod"):
		s.Reason, s.Message = "Preempting", disruption.Message
	case killedForMemory(pod) != nil:
		s.Reason, s.Message = "OOMKilled", ""
	case slices.ContainsFunc(pod.Status.ContainerStatuses, func(c v1.ContainerStatus) bool {
		return c.State.Waiting != nil && c.State.Waiting.Reason == "CrashLoopBackOff"
	}):
		s.Reason, s.Message = "CrashLoopBackOff", ""
	case scheduled != nil && scheduled.Reason == v1.PodReasonUnschedulable:
		s.Reason, s.Message = "FailedScheduling", scheduled.Message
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

// byPod groups the reports of each pod. One without a namespace joins that of
// its name, and one without a name joins any that says the same.
func byPod(sightings []Sighting) (groups [][]Sighting) {
	// The fuller reports come first, so that the others can find them.
	slices.SortStableFunc(sightings, func(a, b Sighting) int {
		return cmp.Or(compareBool(a.Pod == "", b.Pod == ""), compareBool(a.Namespace == "", b.Namespace == ""))
	})
	index := map[string]int{}
	for _, s := range sightings {
		p := classify(s.Reason, s.Message)
		if p == nil {
			continue
		}
		says := "says " + p.reason + " " + gist(s.Message)
		keys := []string{"pod " + s.Namespace + "/" + s.Pod, "pod /" + s.Pod, says, "says " + p.reason + " "}
		if s.Pod == "" {
			keys = keys[2:]
		}
		i, known := index[keys[0]]
		if !known && s.Pod == "" && s.Message != "" {
			// A table names the pod, and the prose beside it gives the message.
			if i, known = index["bare "+p.reason]; known {
				delete(index, "bare "+p.reason)
			}
		}
		if !known {
			i, groups = len(groups), append(groups, nil)
			if s.Message == "" {
				keys = append(keys, "bare "+p.reason)
			}
		} else if s.Message != "" && index["bare "+p.reason] == i {
			delete(index, "bare "+p.reason)
		}
		groups[i] = append(groups[i], s)
		for _, key := range keys {
			if _, taken := index[key]; !taken {
				index[key] = i
			}
		}
	}
	return groups
}

// gist is equal for one message however it was prefixed, folded or quoted.
func gist(message string) string {
	if p := phraseIn(message); p != nil {
		message = p.pattern.FindString(lower(message))
	}
	return strings.Join(strings.Fields(strings.ReplaceAll(message, "'", "")), " ")
}

// merge takes the trouble from the most telling report, and the rest from any.
func merge(reports []Sighting) (s Sighting, p *phrase, sources []string) {
	rank := func(s Sighting) int {
		p := classify(s.Reason, s.Message)
		return slices.IndexFunc([]bool{p.admission && s.Message != "", p.admission, s.Message != "" && p.cause != Unschedulable, p.cause != Unschedulable && p.cause != CrashLoop, p.cause == CrashLoop, true},
			func(holds bool) bool { return holds })
	}
	s = slices.MinFunc(reports, func(a, b Sighting) int { return rank(a) - rank(b) })
	for _, r := range reports {
		s.Namespace, s.Pod, s.Node, s.Object = cmp.Or(s.Namespace, r.Namespace), cmp.Or(s.Pod, r.Pod), cmp.Or(s.Node, r.Node), cmp.Or(s.Object, r.Object)
		if s.HasRun = s.HasRun || r.HasRun; s.Cause == "" {
			s.Cause, s.Evidence = r.Cause, r.Evidence
		}
		const mostSources = 10
		if r.Source != "" && len(sources) < mostSources && !slices.Contains(sources, r.Source) {
			sources = append(sources, r.Source)
		}
	}
	return s, classify(s.Reason, s.Message), sources
}

func (sc *scene) explain(reports []Sighting) Finding {
	s, p, sources := merge(reports)
	for _, r := range reports {
		if len(sc.podsOn[s.Node]) == 0 {
			sc.podsOn[s.Node] = r.Neighbours
		}
	}
	f := Finding{
		Pod: s.Pod, Namespace: s.Namespace, Node: s.Node, Reason: p.reason, Message: s.Message, Sources: sources,
		Admission: p.admission, Cause: p.cause, Certainty: Known, Arithmetic: arithmeticOf(s.Message),
	}
	switch ambiguous := slices.Contains([]Cause{Race, Device, Eviction, CrashLoop}, p.cause) && s.Message == ""; {
	case s.Cause != "":
		f.Cause, f.Evidence = s.Cause, s.Evidence
	case p.admission && s.HasRun && p.cause != VolumeLimit:
		f.Cause, f.Evidence = Readmission, []string{"its containers had run, and a pod that is rejected on arrival never starts"}
	case p.cause == OutOfMemoryKill:
		describeKill(&f, s.Object)
	case ambiguous && s.Object == nil:
		f.Certainty, f.Settle = Likely, describePod(&f)
		f.Evidence = []string{"only the reason is here, and it takes the pod's message to tell its causes apart"}
	case f.Arithmetic != nil && f.ShortBy <= 0:
		f.Arithmetic, f.Certainty, f.Settle = nil, Likely, describePod(&f)
		f.Evidence = []string{"by these numbers the pod fits, so the message may have been cut or altered"}
	case f.Arithmetic != nil && p.cause == Race:
		sc.findWhoTookTheRoom(&f, s.Object)
	case p.cause == NodeChanged || p.cause == HostPort:
		sc.compareWithNode(&f, s.Object)
	}
	f.Remedies = remediesFor(f.Cause, f.Reason)
	return f
}

func arithmeticOf(message string) *Arithmetic {
	// Two of the numbers are added, so each must leave room for that.
	if r := outOf(message); r.Resource != "" && max(r.Requested, r.Used, r.Capacity) < 1<<62 {
		return arithmeticIn(r)
	}
	return nil
}

func arithmeticIn(r *admission.Rejection) *Arithmetic {
	return &Arithmetic{r.Resource, r.Requested, r.Used, r.Capacity, r.Requested + r.Used - r.Capacity}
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
		f.Settle, f.Evidence = describePod(f), []string{"the container's request and limit are not in the input"}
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

func cleanup(findings []Finding) (commands []string) {
	for _, f := range findings {
		if !f.Admission && f.Cause != Eviction && f.Cause != KubeletPreemption {
			continue
		}
		command := "kubectl delete pods --field-selector status.phase=Failed -n " + argument(f.Namespace, "NAMESPACE")
		if !slices.Contains(commands, command) {
			commands = append(commands, command)
		}
	}
	return commands
}
