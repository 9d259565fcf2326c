package gate

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/preadmit/preadmit/simulator/internal/engine"
	"github.com/preadmit/preadmit/simulator/internal/process"
	"github.com/preadmit/preadmit/simulator/trace"
)

// route is what decides whom the API server calls, and about which pods. Its slices are replaced, and never changed.
type route struct {
	// labelled names the pods that the Service selects.
	labelled []string
	// trusted is the process whose certificate is in the webhook configuration.
	trusted *instance
	// parked lists the controllers that the parking webhook matches.
	parked    []types.UID
	isRemoved bool
}

// service is the route as it is stored, and as the API server has learnt it through a watch.
type service struct {
	stored, known route
	updates       *engine.Pipe
	// connected is the process to which the API server has a connection open, or nil.
	connected *instance
}

func newService(e *engine.Engine, lag *trace.Delay) *service {
	return &service{updates: e.NewPipe("gate/configuration", lag)}
}

// publish follows a change to the stored route.
func (s *service) publish(atOnce bool) {
	stored := s.stored
	if atOnce {
		s.known = stored
		return
	}
	s.updates.Send(func() { s.known = stored })
}

func (s *service) remove() {
	s.stored = route{isRemoved: true}
	s.publish(false)
}

// routed returns the process that a new connection would reach and trust, or nil.
func (s *service) routed() *instance {
	trusted := s.known.trusted
	if trusted == nil || trusted.process.IsDead() || !slices.Contains(s.known.labelled, trusted.process.Name) {
		return nil
	}
	return trusted
}

// connect keeps to an open connection, even to a former leader. It returns nil if the call fails at once.
func (s *service) connect() *instance {
	if s.connected == nil || s.connected.process.IsDead() {
		s.connected = s.routed()
	}
	return s.connected
}

func (s *service) hangUp(on *instance) {
	if s.connected == on {
		s.connected = nil
	}
}

// registration is one process's access to the route. It stands for the code that writes webhook configurations.
type registration struct {
	gate *Gate
	self *instance
}

// Labelled implements client.OwnPods.
func (r *registration) Labelled() []string { return r.gate.service.stored.labelled }

// Label implements client.OwnPods.
func (r *registration) Label(pod string, isLeader bool) string {
	s := r.gate.service
	labelled := slices.DeleteFunc(slices.Clone(s.stored.labelled), func(other string) bool { return other == pod })
	if isLeader {
		labelled = append(labelled, pod)
	}
	s.stored.labelled = labelled
	s.publish(r.self.process.IsStarting())
	return r.self.watches.MarkPods()
}

// Publish implements replica.Registration.
func (r *registration) Publish(ctx context.Context) error {
	s := r.gate.service
	if s.stored.trusted != r.self {
		err := r.update(ctx, "validatingwebhookconfigurations", func() { s.stored.trusted = r.self })
		if err != nil {
			return err
		}
	}
	if s.routed() != r.self {
		return errors.New("the API server does not call this replica yet")
	}
	return nil
}

// Leave implements replica.Registration.
func (*registration) Leave(context.Context) {}

func (r *registration) showCreations(ctx context.Context, controllers []types.UID) error {
	s := r.gate.service
	if slices.Equal(s.stored.parked, controllers) {
		return nil
	}
	return r.update(ctx, "mutatingwebhookconfigurations", func() {
		s.stored.parked = controllers
		r.gate.Witness.SetParkingWebhook(len(controllers) > 0)
	})
}

// update reads a configuration and then writes it, as the real gate does.
func (r *registration) update(ctx context.Context, resource string, change func()) error {
	p := r.self.process
	request := process.Request{Resource: resource, Object: types.NamespacedName{Name: Name}}
	if err := p.Call(ctx, request, func() error { return nil }); err != nil {
		return err
	}
	request.IsWrite = true
	return p.Call(ctx, request, func() error {
		change()
		r.gate.service.publish(p.IsStarting())
		return nil
	})
}
