package scheduler

// kube-scheduler's own election runs on the wall clock, and so cannot run here. Its
// replicas use the gate's elector, which follows the same protocol, with its timings.
// What is ours is real: a standby builds the plugin, and must write nothing.

import (
	"context"
	"time"

	"github.com/preadmit/preadmit/internal/lease"
	"github.com/preadmit/preadmit/simulator/internal/apiserver"
	"github.com/preadmit/preadmit/simulator/internal/engine"
	"github.com/preadmit/preadmit/simulator/internal/process"
	"github.com/preadmit/preadmit/simulator/trace"
)

// Replicas is one scheduler's Deployment.
type Replicas struct {
	config     Config
	engine     *engine.Engine
	api        *apiserver.Server
	deployment *process.Deployment
	// newest is the process that last began to lead.
	newest *scheduler
	// err is the first failure to build one.
	err error
}

// Start starts a scheduler. One of its replicas leads when it returns. Close it once the run is over.
func Start(ctx context.Context, e *engine.Engine, api *apiserver.Server, config Config) (*Replicas, error) {
	r := &Replicas{config: config, engine: e, api: api}
	program := process.Program{
		Name:     config.Name(),
		Replicas: 1,
		Main:     r.main,
		Leader:   func() string { return api.LastHolder(config.Name()) },
		Latency:  config.Timing.APILatency,
		Wrote:    config.Wrote,
	}
	if config.MayFail {
		program.Replicas = 2
	}
	r.deployment = process.Deploy(ctx, e, program)
	return r, r.err
}

func (r *Replicas) main(p *process.Process) {
	s, err := newScheduler(p, r.engine, r.api, r.config)
	if err != nil {
		r.err = err
		return
	}
	leading := p.Context
	if r.config.MayFail {
		elector := &lease.Elector{
			Leases:   s.client.network.CoordinationV1().Leases(""),
			Name:     r.config.Name(),
			Identity: p.Identity,
			Timing:   lease.Timing{Duration: 15 * time.Second, RenewDeadline: 10 * time.Second, RetryPeriod: 2 * time.Second},
			Clock:    p,
		}
		term, err := elector.Campaign(p.Context)
		if err != nil {
			return
		}
		defer term.Resign()
		leading = term.Context
	}
	r.newest = s
	s.leads = true
	s.wake()
	// kube-scheduler exits when it loses its Lease.
	p.AwaitEnd(leading)
	s.leads = false
}

// Serves reports whether it has a profile of this name.
func (r *Replicas) Serves(profileName string) bool {
	return r.newest.upstream.Profiles[profileName] != nil
}

// Strike starts a fault of the scheduler.
func (r *Replicas) Strike(fault *trace.Fault) { r.deployment.Strike(fault) }

// Close ends its tasks, and the goroutines that upstream keeps for its metrics.
func (r *Replicas) Close() { r.deployment.Close() }
