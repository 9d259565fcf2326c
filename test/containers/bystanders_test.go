//go:build linux

package containers_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/preadmit/preadmit/test/internal/cluster"
)

// preemptBesideAStockScheduler has our scheduler's pod evict one of three that fill the worker, ten times.
func (s *site) preemptBesideAStockScheduler() {
	const runs = 10
	s.Apply("{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: low}, value: -10}")
	s.deploy(pods{name: "batch", scheduler: v1.DefaultSchedulerName, count: 3, milliCPU: 500, spec: "priorityClassName: low"})
	urgent := pods{name: "urgent", scheduler: cluster.SchedulerName, milliCPU: 500}
	evictions := func() int { return s.evictionsOf("batch") }
	for run := range runs {
		s.WaitForRunning("app=batch", 3)
		urgent.count = 1
		s.deploy(urgent)
		s.WaitForRunning("app=urgent", 1)
		s.WaitFor("the eviction's event", func() bool { return evictions() > run })
		s.waitUntilAtRest("app", 3)
		urgent.count = 0
		s.deploy(urgent)
		s.WaitFor("the preemptor to go", func() bool { return len(s.Pods("app=urgent")) == 0 })
	}
	rejected := len(s.waitUntilAtRest("app", 3).Rejected())
	s.step("%d preemptions beside a stock scheduler: %d evicted, %d rejected", runs, evictions(), rejected)
	if evictions() != runs || rejected > 0 {
		s.Error("a pod was harmed for nothing")
	}
	s.clear()
}

func (s *site) evictionsOf(deployment string) int {
	events, err := s.Client.CoreV1().Events(metav1.NamespaceDefault).List(s.Context(), metav1.ListOptions{FieldSelector: "reason=Preempted"})
	s.Must(err)
	victims := sets.New[types.UID]()
	for _, event := range events.Items {
		if strings.HasPrefix(event.InvolvedObject.Name, deployment+"-") {
			victims.Insert(event.InvolvedObject.UID)
		}
	}
	return len(victims)
}

func hopeless(replicas int) pods {
	return pods{name: "hopeless", scheduler: v1.DefaultSchedulerName, count: replicas, milliCPU: 1, spec: "os: {name: windows}"}
}

// runNowhere reports the times, and does not judge them: a busy machine would fail that.
func (s *site) runNowhere(alone []time.Duration) {
	const replicas = 500
	s.deploy(hopeless(replicas))
	beside := s.timeHealthyPods(func() bool { return len(s.Pods("app=hopeless").Refused()) >= replicas })
	all := s.Pods("app=hopeless")
	s.step("of %d replicas that can run nowhere, %d died and %d are parked", replicas, len(all.Rejected()), len(all.Parked()))
	s.step("beside them, %d healthy pods were bound in a median of %v and at most %v; under stock with no such replicas, in %v and at most %v",
		len(beside), beside[len(beside)/2], slices.Max(beside), alone[len(alone)/2], slices.Max(alone))
	if len(all.Rejected()) > replicas/10 {
		s.Error("too many died")
	}
	s.clear()
}

// timeHealthyPods runs one pod after another, at least ten and until done. It returns their times to bind, in order of length.
func (s *site) timeHealthyPods(done func() bool) (times []time.Duration) {
	client := s.Client.CoreV1().Pods(metav1.NamespaceDefault)
	spec := pods{scheduler: v1.DefaultSchedulerName, milliCPU: 10}.podSpec()
	s.WaitFor("the healthy pods", func() bool {
		name, began := fmt.Sprint("healthy-", len(times)), time.Now()
		s.Apply(fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: %s, labels: {app: healthy}}, spec: %s}", name, spec))
		s.Must(wait.PollUntilContextTimeout(s.Context(), 10*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
			pod, err := client.Get(ctx, name, metav1.GetOptions{})
			return err == nil && pod.Spec.NodeName != "", err
		}))
		times = append(times, time.Since(began).Round(time.Millisecond))
		s.WaitForRunning("app=healthy", 1)
		s.Must(client.Delete(s.Context(), name, metav1.DeleteOptions{}))
		return len(times) >= 10 && done()
	})
	s.WaitFor("the healthy pods to go", func() bool { return len(s.Pods("app=healthy")) == 0 })
	slices.Sort(times)
	return times
}
