package process

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/preadmit/preadmit/simulator/internal/engine"
	"github.com/preadmit/preadmit/simulator/trace"
)

// restartDelay is how long a kubelet takes to start a container again.
const restartDelay = time.Second

// Program is what a Deployment runs.
type Program struct {
	Name     string
	Replicas int
	// Main runs as a task. The process exits when it returns.
	Main func(*Process)
	// KeepsIdentity gives each process the name of its pod, in place of a new one.
	KeepsIdentity bool
	// Leader returns the identity that last held the program's Lease.
	Leader  func() string
	Latency *trace.Delay
	// Wrote, if set, is told of each write that reaches the API server through Call.
	Wrote func(*Process, Request)
}

// Deployment keeps a program's replicas running, and strikes them with faults.
type Deployment struct {
	Program
	ctx       context.Context
	engine    *engine.Engine
	replicas  []*replica
	isRemoved bool
}

// replica is one pod. Its process is replaced when it dies.
type replica struct {
	name    string
	network *network
	process *Process
	starts  int
	// downUntil is the earliest that a new process may start, and skew is that of its clock.
	downUntil, skew time.Duration
}

// Deploy starts every replica, and runs each until it first sleeps.
func Deploy(ctx context.Context, e *engine.Engine, program Program) *Deployment {
	d := &Deployment{Program: program, ctx: ctx, engine: e}
	for i := range program.Replicas {
		name := fmt.Sprint(program.Name, "-", i)
		r := &replica{name: name, network: &network{engine: e, dice: e.Dice(name + "/network"), latency: program.Latency, received: program.Wrote}}
		d.replicas = append(d.replicas, r)
		d.start(r)
	}
	return d
}

func (d *Deployment) start(r *replica) {
	r.starts++
	p := &Process{Name: r.name, Identity: r.name, network: r.network, engine: d.engine, skew: r.skew, isStarting: r.starts == 1}
	if !d.KeepsIdentity {
		p.Identity = fmt.Sprint(r.name, "_", r.starts)
	}
	p.Context, p.signal = context.WithCancel(d.ctx)
	r.process = p
	// A process lists what it watches as it starts, which it cannot do without its watches.
	var boot func()
	boot = func() {
		if until := p.WatchesBrokenUntil(); until > 0 {
			d.engine.At(until, func() { p.Do(boot) })
			return
		}
		p.Go(func() {
			d.Main(p)
			p.After(0, func() { d.kill(r, restartDelay) })
		})
	}
	p.Do(boot)
	p.isStarting = false
}

// kill has the next process start after a time.
func (d *Deployment) kill(r *replica, downFor time.Duration) {
	r.process.kill()
	r.downUntil = max(r.downUntil, d.engine.Elapsed()+downFor)
	d.engine.At(r.downUntil, func() {
		if !d.isRemoved && r.process.isDead && d.engine.Elapsed() >= r.downUntil {
			d.start(r)
		}
	})
}

// stop asks a process to exit, and kills it if it has not done so within a pod's grace period.
func (d *Deployment) stop(r *replica, downFor time.Duration) {
	const gracePeriod = 30 * time.Second
	p := r.process
	if p.isDead {
		d.kill(r, downFor)
		return
	}
	r.downUntil = max(r.downUntil, d.engine.Elapsed()+downFor)
	p.Do(p.signal)
	d.engine.After(gracePeriod, func() {
		if !p.isDead {
			d.kill(r, restartDelay)
		}
	}).Idle = true
}

// Strike starts a fault of replicas.
func (d *Deployment) Strike(fault *trace.Fault) {
	length := time.Duration(fault.For)
	until := d.engine.Elapsed() + length
	for _, r := range d.choose(fault.Replicas) {
		switch fault.Kind {
		case trace.Crash:
			d.kill(r, length)
		case trace.Restart:
			d.stop(r, length)
		case trace.Freeze:
			r.process.freeze(until)
		case trace.SkewClock:
			d.move(r, fault.By.Duration)
			d.engine.At(until, func() { d.move(r, 0) })
		default:
			r.network.faults = append(r.network.faults, lastingFault{Fault: fault, until: until})
		}
	}
}

// move restarts a replica on another machine. Go measures durations on a monotonic
// clock, so a wall clock that jumps under a running process would change little.
func (d *Deployment) move(r *replica, skew time.Duration) {
	r.skew = skew
	d.stop(r, restartDelay)
}

func (d *Deployment) choose(which trace.Replicas) []*replica {
	if which == trace.Both {
		return d.replicas
	}
	leader := 0
	for i, r := range d.replicas {
		if strings.HasPrefix(d.Leader(), r.name) {
			leader = i
		}
	}
	if which == trace.Standby {
		return []*replica{d.replicas[(leader+1)%len(d.replicas)]}
	}
	return []*replica{d.replicas[leader]}
}

// Remove stops every replica for good, and takes its rights away.
func (d *Deployment) Remove() {
	d.isRemoved = true
	for _, r := range d.replicas {
		r.network.faults = append(r.network.faults, lastingFault{Fault: &trace.Fault{Kind: trace.WithdrawRight}, until: 2 * trace.MaxDuration})
		d.stop(r, 0)
	}
}

// Close ends every task, once the run is over.
func (d *Deployment) Close() {
	for _, r := range d.replicas {
		r.process.kill()
	}
}

// RunJob starts a program that no fault strikes, and that is not started again.
func RunJob(ctx context.Context, e *engine.Engine, name string, latency *trace.Delay, main func(*Process)) *Deployment {
	d := Deploy(ctx, e, Program{Name: name, Replicas: 1, Latency: latency, Main: main})
	d.isRemoved = true
	return d
}
