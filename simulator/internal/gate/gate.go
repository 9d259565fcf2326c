// Package gate runs the shipped gate inside the engine. Like a scheduler, it
// sees only what its own lagging watches have delivered, and what it asks for
// before a denial. It is always healthy, and always the leader.
package gate

import (
	"context"
	"errors"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/klog/v2"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/utils/clock"

	"github.com/preadmit/preadmit/pkg/apis/config"
	"github.com/preadmit/preadmit/pkg/gate"
	"github.com/preadmit/preadmit/simulator/internal/apiserver"
	"github.com/preadmit/preadmit/simulator/internal/engine"
	"github.com/preadmit/preadmit/simulator/trace"
)

// Witness is told what the gate does to pods.
type Witness interface {
	// Denied is given the node that the pod was kept off.
	Denied(pod *v1.Pod, node string)
	// LetThrough is told of a pod that the gate expects to be rejected, and allows all the same.
	LetThrough(pod *v1.Pod, why string)
}

// Config describes the gate of one run.
type Config struct {
	Args         *config.KubeletAdmissionArgs
	Timing       trace.Timing
	DenyNodeName bool
	Witness      Witness
}

type webhook struct {
	Config
	engine *engine.Engine
	api    *apiserver.Server
	dice   engine.Dice
	gate   *gate.Gate
	// shown lists the controllers whose new pods the API server shows to the gate. It learns of them through reconfigurations.
	shown            []types.UID
	reconfigurations *engine.Pipe
	sweeping         bool
}

// Start has the API server ask the gate before each write that puts a pod on a node.
func Start(ctx context.Context, e *engine.Engine, api *apiserver.Server, given Config) (err error) {
	w := &webhook{Config: given, engine: e, api: api, dice: e.Dice("gate"), reconfigurations: e.NewPipe("gate/configuration", given.Timing.WatchLag)}
	client := &fake.Clientset{}
	api.ServeJobs(client)
	api.ServePodWrites(client)
	factory := informers.NewSharedInformerFactory(client, 0)
	startWatches := api.Connect(factory, "gate", given.Timing.WatchLag, func(bool) {})
	w.gate, err = gate.New(factory, gate.Options{
		Args: given.Args, DenyNodeName: given.DenyNodeName, Client: client, Namespace: config.DefaultNamespace,
		ShowCreations: w.showCreations, Clock: simulatedClock{e, client}, Logger: klog.FromContext(ctx),
	})
	if err != nil {
		return err
	}
	startWatches()
	api.Webhook = w
	w.gate.Lead(ctx, func() bool { return true })
	return nil
}

func (w *webhook) showCreations(_ context.Context, controllers []types.UID) error {
	w.reconfigurations.Send(func() { w.shown = controllers })
	return nil
}

func (w *webhook) Parks(pod *v1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && slices.Contains(w.shown, owner.UID) && w.gate.Park(pod)
}

func (w *webhook) ReviewBinding(pod *v1.Pod, node string, answer func(error)) {
	live := func() (uids []types.UID, _ error) {
		for _, other := range w.api.PodsOn(node) {
			if !podutil.IsPodTerminal(other) {
				uids = append(uids, other.UID)
			}
		}
		return uids, nil
	}
	verdict := w.gate.Bind(pod, node, true, live)
	if verdict.LetThrough != "" {
		w.Witness.LetThrough(pod, string(verdict.LetThrough))
	}
	w.answer(pod, node, verdict, answer)
}

func (w *webhook) ReviewCreation(pod *v1.Pod, answer func(error)) {
	w.answer(pod, pod.Spec.NodeName, w.gate.Create(pod, true), answer)
}

func (w *webhook) ReviewResize(pod *v1.Pod, answer func(error)) {
	w.answer(pod, pod.Spec.NodeName, w.gate.Resize(pod), answer)
}

// answer leaves a gap between the verdict and the write, in which other writes can pass it.
func (w *webhook) answer(pod *v1.Pod, node string, verdict gate.Verdict, answer func(error)) {
	w.sweepSoon()
	var denial error
	if verdict.Denied {
		w.Witness.Denied(pod, node)
		denial = errors.New(verdict.Refusal.Denial())
	}
	deadline := w.engine.Elapsed() + gate.Deadline
	var wait func()
	wait = func() {
		if w.gate.Landed(verdict.After) || w.engine.Elapsed() >= deadline {
			w.engine.After(w.dice.Delay(w.Timing.APILatency), func() { answer(denial) })
		} else {
			w.engine.After(2*time.Millisecond, wait)
		}
	}
	wait()
}

func (w *webhook) sweepSoon() {
	if w.sweeping {
		return
	}
	w.sweeping = true
	w.engine.After(gate.SweepInterval, func() {
		w.sweeping = false
		if !w.gate.Sweep().Idle {
			w.sweepSoon()
		}
	}).Idle = true
}

type simulatedClock struct {
	*engine.Engine
	client *fake.Clientset
}

func (c simulatedClock) AfterFunc(delay time.Duration, f func()) clock.Timer {
	return c.IdleTimer(delay, func() {
		f()
		c.client.ClearActions() // it would remember every request
	})
}
