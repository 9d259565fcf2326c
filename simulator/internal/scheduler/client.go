package scheduler

import (
	"encoding/json"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/utils/clock"

	"github.com/preadmit/preadmit/simulator/internal/engine"
)

// client is what upstream's code writes through. It cannot wait for simulated
// time, so a status patch or an eviction is answered at once and kept for the
// loop to send. A binding is asked for only when its time has come.
type client struct {
	*engine.Client
	scheduler *Scheduler
	clientset *fake.Clientset
	kept      []func()
}

func newClient(s *Scheduler, limited *engine.Client) *client {
	c := &client{Client: limited, scheduler: s, clientset: &fake.Clientset{}}
	c.clientset.AddReactor("create", "pods", c.bind)
	c.clientset.AddReactor("patch", "pods", c.patchStatus)
	c.clientset.AddReactor("delete", "pods", c.evict)
	s.api.ServeTaints(c.clientset)
	return c
}

// take returns the writes that were kept since the last call.
func (c *client) take() []func() {
	writes := c.kept
	c.kept = nil
	c.clientset.ClearActions()
	return writes
}

func (c *client) bind(action clienttesting.Action) (bool, runtime.Object, error) {
	binding := action.(clienttesting.CreateAction).GetObject().(*v1.Binding)
	return true, binding, c.scheduler.api.Bind(engine.KeyOf(binding), binding.UID, binding.Target.Name)
}

func (c *client) keep(namespace, name string, write func(*v1.Pod)) {
	if pod := c.scheduler.api.Pods.Get(types.NamespacedName{Namespace: namespace, Name: name}); pod != nil {
		c.kept = append(c.kept, func() { write(pod) })
	}
}

func (c *client) patchStatus(action clienttesting.Action) (bool, runtime.Object, error) {
	patch := action.(clienttesting.PatchAction)
	c.keep(patch.GetNamespace(), patch.GetName(), func(pod *v1.Pod) {
		c.scheduler.api.UpdatePodStatus(pod, func(status *v1.PodStatus) {
			c.scheduler.engine.Fail(applyStatusPatch(status, patch.GetPatch()))
		})
	})
	return true, &v1.Pod{}, nil
}

func applyStatusPatch(status *v1.PodStatus, patch []byte) error {
	original, err := json.Marshal(v1.Pod{Status: *status})
	if err != nil {
		return err
	}
	merged, err := strategicpatch.StrategicMergePatch(original, patch, v1.Pod{})
	if err != nil {
		return err
	}
	var patched v1.Pod
	err = json.Unmarshal(merged, &patched)
	*status = patched.Status
	return err
}

func (c *client) evict(action clienttesting.Action) (bool, runtime.Object, error) {
	c.keep(action.GetNamespace(), action.(clienttesting.DeleteAction).GetName(), func(victim *v1.Pod) {
		c.scheduler.Witness.Evicted(victim)
		c.scheduler.api.DeletePod(victim, nil)
	})
	return true, nil, nil
}

// simulatedClock serves the queue and the plugin. Only the queue's own
// goroutines, which are never started, would use the real clock's other methods.
type simulatedClock struct {
	clock.RealClock
	scheduler *Scheduler
}

func (c simulatedClock) Now() time.Time {
	if backdated := c.scheduler.express.backdated; !backdated.IsZero() {
		return backdated
	}
	return c.scheduler.engine.Now()
}

func (c simulatedClock) Since(t time.Time) time.Duration { return c.scheduler.engine.Since(t) }

func (c simulatedClock) AfterFunc(delay time.Duration, f func()) clock.Timer {
	event := c.scheduler.engine.After(delay, func() {
		f()
		c.scheduler.wake()
	})
	event.Idle = true // a retry, which may be for a pod that has found a place since
	return simulatedTimer{event: event}
}

// simulatedTimer can be stopped, which is all that the plugin does with one.
type simulatedTimer struct {
	clock.Timer
	event *engine.Event
}

func (t simulatedTimer) Stop() bool { return t.event.Stop() }
