package journal

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/preadmit/preadmit/simulator/internal/engine"
	"github.com/preadmit/preadmit/simulator/result"
)

// books sets what the scheduler and the kubelet counted side by side. saw is nil if no scheduler chose the node.
func (l *lives) books(pod *v1.Pod, rejection result.Rejection, saw *view, others []*v1.Pod) result.Books {
	resource := cmp.Or(rejection.Resource, v1.ResourceCPU)
	books := result.Books{Resource: resource, Requested: amountOf(pod, resource)}
	if node := l.api.Nodes.Get(types.NamespacedName{Name: pod.Spec.NodeName}); node != nil {
		books.Allocatable = inMessageUnits(node.Status.Allocatable, resource)
	}

	for _, other := range others {
		counted := amountOf(other, resource)
		entry := result.Entry{Pod: engine.KeyOf(other).String(), Kubelet: &counted}
		i := slices.IndexFunc(rejection.Unseen, func(u result.Unseen) bool { return u.Pod == entry.Pod })
		if i >= 0 {
			missed := rejection.Unseen[i].Amount
			if 0 < missed && missed < counted {
				entry.Scheduler = new(counted - missed)
			}
		} else if saw != nil {
			if seen := l.asSeen(other, pod, saw); seen != nil {
				entry.Scheduler = new(amountOf(seen, resource))
			}
		}
		books.Entries = append(books.Entries, entry)
	}
	if saw != nil {
		addSeenOnlyByScheduler(&books, pod, saw)
	}
	slices.SortFunc(books.Entries, func(a, b result.Entry) int { return cmp.Compare(a.Pod, b.Pod) })
	return books
}

// addSeenOnlyByScheduler adds the pods that the kubelet had not met yet, or had already let go.
func addSeenOnlyByScheduler(books *result.Books, pod *v1.Pod, saw *view) {
	free := books.Allocatable - books.Requested
	for _, entry := range books.Entries {
		free -= ptr.Deref(entry.Scheduler, 0)
	}
	for _, seen := range saw.pods {
		name := engine.KeyOf(seen).String()
		listed := slices.ContainsFunc(books.Entries, func(e result.Entry) bool { return e.Pod == name })
		if listed || seen.UID == pod.UID {
			continue
		}
		amount := amountOf(seen, books.Resource)
		if saw.estimated && amount > free {
			continue // The scheduler chose this node, so it must have seen that pod leave.
		}
		books.Entries = append(books.Entries, result.Entry{Pod: name, Scheduler: &amount})
		free -= amount
	}
}
