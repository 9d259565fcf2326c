package plugin

// Without the gate, the plugin itself asks for nodes and keeps them.
//
// A standby builds its plugins too, and nothing tells a plugin who leads. But
// only the leader schedules pods, and it exits when it loses its lock. So the
// loop starts with the first scheduling cycle.

import (
	"context"
	"sync"
	"time"

	"k8s.io/client-go/kubernetes"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/preadmit/preadmit/pkg/apis/config"
	"github.com/preadmit/preadmit/pkg/internal/reconcile"
	"github.com/preadmit/preadmit/pkg/internal/standin"
	"github.com/preadmit/preadmit/pkg/internal/waiting"
)

type nodeRequests struct {
	loop *reconcile.Loop
	// lead starts the loop the first time that it is called.
	lead func()
}

func (p *process) newNodeRequests(ctx context.Context, handle fwk.Handle) (*nodeRequests, error) {
	client, err := ownClient(handle)
	if err != nil {
		return nil, err
	}
	home := standin.Home(p.args, config.DefaultNamespace)
	record := func(e reconcile.Event) {
		handle.EventRecorder().Eventf(e.Pod, nil, e.Type, e.Reason, "Scheduling", "%s", e.Note)
	}
	// The planner needs the waiting pods, whose watch needs the loop. So it is set last, before the loop can start.
	var planner *standin.Planner
	plan := func(now time.Time) (wishes reconcile.Wishes) {
		planner.Plan(&wishes, now)
		return wishes
	}
	loop := reconcile.NewLoop(p.clock, plan, &reconcile.Writer{Client: client, Jobs: home, Record: record})
	if p.args.BesideGate {
		// The gate makes every request, so this loop never starts.
		return &nodeRequests{loop: loop, lead: func() {}}, nil
	}

	pods, err := waiting.Watch(handle.SharedInformerFactory().Core().V1().Pods().Informer(), p.clock, loop.Poke)
	if err != nil {
		return nil, err
	}
	isOurs := func(pod *waiting.Pod) bool { return p.ledger.Owns(pod.Spec.SchedulerName) }
	planner = standin.New(p.args, home, p.ledger, pods, isOurs)
	lead := sync.OnceFunc(func() { loop.Lead(ctx, p.feed.Synced) })
	return &nodeRequests{loop: loop, lead: lead}, nil
}

// ownClient returns a client whose requests do not queue behind the scheduler's bindings.
func ownClient(handle fwk.Handle) (kubernetes.Interface, error) {
	if connection := handle.KubeConfig(); connection != nil {
		return kubernetes.NewForConfig(connection)
	}
	return handle.ClientSet(), nil
}
