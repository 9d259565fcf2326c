package shortcut

import (
	"testing"

	"github.com/go-logr/logr"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	internalcache "k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/backend/queue"
	st "k8s.io/kubernetes/pkg/scheduler/testing"
)

// call is one use of a cache, with a pod on some node.
type call struct {
	method func(internalcache.Cache, klog.Logger, *v1.Pod) error
	node   string
	fails  bool
}

func TestTheCacheFollowsUpstreamsRules(t *testing.T) {
	assume := internalcache.Cache.AssumePod
	forget := internalcache.Cache.ForgetPod
	add := internalcache.Cache.AddPod
	remove := internalcache.Cache.RemovePod
	tests := []struct {
		name  string
		calls []call
		// endsOn is empty if the cache no longer has the pod.
		endsOn  string
		assumed bool
	}{
		{name: "assumed", calls: []call{{assume, "a", false}}, endsOn: "a", assumed: true},
		{name: "assumed twice", calls: []call{{assume, "a", false}, {assume, "b", true}}, endsOn: "a", assumed: true},
		{name: "forgotten", calls: []call{{assume, "a", false}, {forget, "a", false}}},
		{name: "forgotten on the wrong node", calls: []call{{assume, "a", false}, {forget, "b", true}}, endsOn: "a", assumed: true},
		{name: "bound", calls: []call{{assume, "a", false}, {add, "a", false}}, endsOn: "a"},
		{name: "bound elsewhere", calls: []call{{assume, "a", false}, {add, "b", false}}, endsOn: "b"},
		{name: "forgotten once bound", calls: []call{{add, "a", false}, {forget, "a", true}}, endsOn: "a"},
		{name: "removed", calls: []call{{add, "a", false}, {remove, "a", false}}},
	}
	kinds := map[string]*st.PodWrapper{
		"a pod that the shortcut keeps":  makePod("pod", "web", "1"),
		"a pod that is left to upstream": makePod("pod", "web", "1").PodAntiAffinity(host, appIs("web"), st.PodAntiAffinityWithRequiredReq),
	}
	for kind, template := range kinds {
		for _, test := range tests {
			t.Run(kind+"/"+test.name, func(t *testing.T) {
				w := newTwins(t)
				w.addNodes(makeNode("a", "east").Obj(), makeNode("b", "west").Obj())
				sides := map[string]*side{"upstream": w.plain, "the shortcut": w.fast}
				for i, call := range test.calls {
					pod := *template.Obj()
					pod.Spec.NodeName = call.node
					for name, s := range sides {
						if err := call.method(s.Cache, logr.Discard(), &pod); (err != nil) != call.fails {
							t.Fatalf("call %d to %s: %v", i, name, err)
						}
					}
					w.expectEqualSnapshots()
				}
				for name, s := range sides {
					node := ""
					if pod, err := s.Cache.GetPod(template.Obj()); err == nil {
						node = pod.Spec.NodeName
					}
					assumed, err := s.Cache.IsAssumedPod(template.Obj())
					if node != test.endsOn || assumed != test.assumed || err != nil {
						t.Errorf("%s has the pod on %q, assumed: %t, %v", name, node, assumed, err)
					}
				}
			})
		}
	}
}

// Replicas share one cost, which must not hide a status that makes one of them count for more.
func TestAStatusThatDiffersFromTheSpecIsCounted(t *testing.T) {
	w := newTwins(t)
	w.addNodes(makeNode("a", "east").Obj())
	old := makePod("shrinking", "web", "1").Node("a").Obj()
	w.addPods(old)
	pod := makePod("new", "web", "2").Obj()
	if got := w.attempt(pod); got.Node != "a" {
		t.Fatalf("got %+v", got)
	}

	actual := v1.ResourceList{"cpu": resource.MustParse("3"), "memory": resource.MustParse("1Gi")}
	reported := *old
	reported.Status.ContainerStatuses = []v1.ContainerStatus{
		{Name: old.Spec.Containers[0].Name, AllocatedResources: actual, Resources: &v1.ResourceRequirements{Requests: actual}},
	}
	w.both(func(s *side) error { return s.Cache.UpdatePod(logr.Discard(), old, &reported) })
	w.expectEqualSnapshots()
	if got := w.attempt(pod); got.Node != "" {
		t.Errorf("got %+v", got)
	}
}

// Others keep a node's list of pods, to explain a rejection later.
func TestASnapshotsListOfPodsIsNeverChangedInPlace(t *testing.T) {
	w := newTwins(t)
	w.addNodes(makeNode("a", "east").Obj())
	first := makePod("first", "web", "1").Node("a").Obj()
	w.addPods(first, makePod("second", "web", "1").Node("a").Obj())
	w.updateSnapshots()
	kept := w.fast.nodes()[0].GetPods()

	w.both(func(s *side) error { return s.Cache.RemovePod(logr.Discard(), first) })
	w.addPods(makePod("third", "web", "1").Node("a").Obj())
	w.expectEqualSnapshots()
	a := kept[0].GetPod().Name
	b := kept[1].GetPod().Name
	if a != "first" || b != "second" {
		t.Errorf("the list now has %s and %s", a, b)
	}
}

// countingQueue counts the events that reach it.
type countingQueue struct {
	queue.SchedulingQueue
	unschedulable []*v1.Pod
	events        int
}

func (q *countingQueue) UnschedulablePods() []*v1.Pod { return q.unschedulable }

func (q *countingQueue) MoveAllToActiveOrBackoffQueue(klog.Logger, fwk.ClusterEvent, any, any, queue.PreEnqueueCheck) {
	q.events++
}

func TestTheQuietQueueDropsEventsOnlyWhileNoPodIsUnschedulable(t *testing.T) {
	inner := &countingQueue{}
	quiet := &quietQueue{SchedulingQueue: inner}
	send := func(events int) {
		for range events {
			quiet.MoveAllToActiveOrBackoffQueue(logr.Discard(), fwk.ClusterEvent{}, nil, nil, nil)
		}
	}
	send(5)
	if inner.events != 0 {
		t.Errorf("%d events passed with no pod to wake", inner.events)
	}
	inner.unschedulable = []*v1.Pod{{}, {}}
	send(5)
	if inner.events != 5 {
		t.Errorf("%d of 5 events passed while pods were unschedulable", inner.events)
	}
}
