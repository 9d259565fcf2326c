package diagnose

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	kubetypes "k8s.io/kubernetes/pkg/kubelet/types"

	"github.com/preadmit/preadmit/internal/causes"
)

const (
	// raceWindow is how near in time two pods must be to have raced. A new kubelet reports a rejection up to 10 s late.
	raceWindow = 15 * time.Second
	// startWindow is how long after it starts a kubelet may still be judging the pods that it had.
	startWindow = 5 * time.Minute
	// loopSize rejected pods of one workload are more than a restart leaves.
	loopSize = 5
)

// inquiry is into one rejection.
type inquiry struct {
	*scene
	*ranking
	Sighting
	life
	finding *Finding
	// when is the time of the rejection, and zero if that is unknown.
	when time.Time
}

func (q *inquiry) weighRestart() {
	if q.HasRun || q.started != nil {
		q.prove(causes.Readmission, "its containers had run, and a pod that is rejected on arrival never starts")
		return
	}
	var created, placed time.Time
	if q.Object != nil {
		created = q.Object.CreationTimestamp.Time
		if _, condition := podutil.GetPodCondition(&q.Object.Status, v1.PodScheduled); condition != nil && condition.Status == v1.ConditionTrue {
			placed = condition.LastTransitionTime.Time
		}
	}
	if q.scheduled != nil {
		placed = q.scheduled.at
	}
	since := cmp.Or(placed, created)
	isOld := !since.IsZero() && q.when.Sub(since) > startWindow
	age := "the pod was " + duration.HumanDuration(q.when.Sub(created)) + " old when it was rejected"
	if !placed.IsZero() {
		age = "the pod had been on its node for " + duration.HumanDuration(q.when.Sub(placed))
	}
	restart := q.restartBefore()
	switch {
	case restart != nil && isOld:
		q.prove(causes.Readmission, age+", and "+q.tell(restart))
	case restart != nil && (since.IsZero() || since.Before(restart.at)):
		q.favour(causes.Readmission, telltale, q.tell(restart))
	case isOld && !placed.IsZero():
		q.favour(causes.Readmission, 2*telltale, age)
	case isOld:
		q.favour(causes.Readmission, hint, age+", though it may have been waiting for a node")
	case !since.IsZero() && !q.At.IsZero() && q.At.Sub(since) < raceWindow:
		q.ruleOut(causes.Readmission)
	case !since.IsZero() || q.wasScheduled:
		q.favour(causes.Readmission, -sign, "")
	}
	if q.siblings >= loopSize {
		q.favour(causes.Readmission, -hint, "")
	}
}

// restartBefore leaves out a node's first start.
func (q *inquiry) restartBefore() *event {
	node := q.nodes[q.Node]
	for _, e := range slices.Backward(q.startsOf[q.Node]) {
		isFirst := e.reason != "Rebooted" && node != nil && e.at.Sub(node.CreationTimestamp.Time) < startWindow
		if gap := q.when.Sub(e.at); !isFirst && (q.when.IsZero() || gap > -raceWindow && gap < startWindow) {
			return &e
		}
	}
	return nil
}

func (q *inquiry) tell(restart *event) string {
	if q.when.IsZero() {
		return "its node has a " + restart.reason + " event"
	}
	return fmt.Sprintf("its node has a %s event from %s before", restart.reason, duration.HumanDuration(max(q.when.Sub(restart.at), 0)))
}

// namedForANode matches the pods of tools that choose the node themselves.
var namedForANode = regexp.MustCompile(`^(node-debugger|node-shell|nsenter|helper-pod)-|-debug(-[a-z0-9]{5})?$`)

func (q *inquiry) weighBypass() {
	pod := cmp.Or(q.Object, &v1.Pod{})
	template := q.templateOf(pod)
	switch {
	case q.scheduled != nil || q.wasScheduled || template != nil && template.NodeName == "":
		// Only a neighbour can have bypassed the scheduler.
		q.favour(causes.NodeName, -hint, "")
	case template != nil || kubetypes.IsMirrorPod(pod):
		why := "it is a static pod, which meets no scheduler"
		if template != nil {
			why = "the template of " + q.finding.Owner + " has a nodeName"
		}
		q.finding.bypasses = true
		if q.allows(causes.NodeName) {
			q.prove(causes.NodeName, why)
		}
	case !q.At.IsZero() && !q.firstScheduled.IsZero() && q.firstScheduled.Before(q.At.Add(time.Minute)):
		q.favour(causes.NodeName, telltale, "it has no Scheduled event, and other pods of that time have one")
	case q.lacksScheduled:
		q.favour(causes.NodeName, sign, "its events begin with the rejection, and none says Scheduled")
	case namedForANode.MatchString(q.Pod):
		q.favour(causes.NodeName, telltale, "its name is that of a tool's pod, which is created with its nodeName")
	}
}
