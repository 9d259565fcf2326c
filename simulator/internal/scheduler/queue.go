package scheduler

import (
	"context"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	fwk "k8s.io/kube-scheduler/framework"
	schedconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/queuesort"
)

// pop returns the next pod, or nil where upstream's Pop would block.
func (s *scheduler) pop() *framework.QueuedPodInfo {
	queue := s.upstream.SchedulingQueue
	if s.ready <= 0 {
		s.ready = len(queue.PodsInActiveQ()) + len(s.express.line)
		// An idle scheduler takes pods out of backoff early, unless an error put them there.
		for _, info := range s.backingOff() {
			if len(info.UnschedulablePlugins)+len(info.PendingPlugins) > 0 {
				s.ready++
			}
			s.flushSoon()
		}
	}
	if s.ready == 0 {
		return nil
	}
	s.ready--
	if info := s.express.pop(); info != nil {
		return info
	}
	return s.popUpstream()
}

func (s *scheduler) popUpstream() *framework.QueuedPodInfo {
	entity, err := s.upstream.SchedulingQueue.Pop(s.logger)
	s.engine.Fail(err)
	info, _ := entity.(*framework.QueuedPodInfo)
	return info
}

func (s *scheduler) backingOff() []*framework.QueuedPodInfo {
	var infos []*framework.QueuedPodInfo
	for _, pod := range s.upstream.SchedulingQueue.PodsInBackoffQ() {
		if info, ok := s.upstream.SchedulingQueue.GetPod(pod.Name, pod.Namespace, nil); ok {
			infos = append(infos, info)
		}
	}
	return infos
}

// flushSoon stands in for the goroutine that ends backoffs on each whole second.
func (s *scheduler) flushSoon() {
	if s.flushPending {
		return
	}
	s.flushPending = true
	second := s.process.Now().Truncate(time.Second).Add(time.Second)
	s.process.After(second.Sub(s.process.Now()), func() {
		s.flushPending = false
		done := map[string]*v1.Pod{}
		for _, info := range s.backingOff() {
			if info.BackoffExpiration.Before(second) {
				done[string(info.Pod.UID)] = info.Pod
			} else {
				s.flushSoon()
			}
		}
		s.upstream.SchedulingQueue.Activate(s.logger, done)
		s.wake()
	})
}

const stableQueueName = "StablePrioritySort"

// stableQueue is PrioritySort with ties, which upstream leaves to map order, broken by UID.
type stableQueue struct{ queuesort.PrioritySort }

func newStableQueue(context.Context, runtime.Object, fwk.Handle) (fwk.Plugin, error) {
	return &stableQueue{}, nil
}

func (*stableQueue) Name() string { return stableQueueName }

func (q *stableQueue) Less(a, b fwk.QueuedEntityInfo) bool {
	if less := q.PrioritySort.Less(a, b); less || q.PrioritySort.Less(b, a) {
		return less
	}
	return a.(*framework.QueuedPodInfo).Pod.UID < b.(*framework.QueuedPodInfo).Pod.UID
}

// PreFilter is here because a plugin that cannot sign pods turns off batches, which expire by the wall clock.
func (*stableQueue) PreFilter(context.Context, fwk.CycleState, *v1.Pod, []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	return nil, nil
}

func (*stableQueue) PreFilterExtensions() fwk.PreFilterExtensions { return nil }

func (*stableQueue) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	return nil, nil
}

func withStableQueue(profiles []schedconfig.KubeSchedulerProfile) []schedconfig.KubeSchedulerProfile {
	profiles = slices.Clone(profiles)
	for i := range profiles {
		profiles[i] = *profiles[i].DeepCopy()
		profiles[i].Plugins.PreFilter.Enabled = append(profiles[i].Plugins.PreFilter.Enabled, schedconfig.Plugin{Name: stableQueueName})
		profiles[i].Plugins.QueueSort = schedconfig.PluginSet{
			Enabled:  []schedconfig.Plugin{{Name: stableQueueName}},
			Disabled: []schedconfig.Plugin{{Name: names.PrioritySort}},
		}
	}
	return profiles
}
