package kubelet

import (
	"cmp"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/preadmit/preadmit/simulator/trace"
)

// probe makes a pod that has just started ready, at once or after its delay.
func (k *kubelet) probe(p *admitted) {
	delay := cmp.Or(p.behaviour.readyAfter, trace.Exactly(firstProbes(p.allocated)))
	if p.ready || delay.Max == 0 {
		p.ready = true
		return
	}
	k.after(delay, func() {
		p.ready = !p.stopping
		if p.ready {
			k.report(p)
		}
	})
}

// firstProbes is the soonest that a pod can be ready. Every probe is taken to pass.
func firstProbes(spec *v1.PodSpec) time.Duration {
	var seconds int32
	for _, containers := range [][]v1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			for _, probe := range []*v1.Probe{containers[i].StartupProbe, containers[i].ReadinessProbe} {
				if probe != nil {
					seconds = max(seconds, probe.InitialDelaySeconds)
				}
			}
		}
	}
	return time.Duration(seconds) * time.Second
}
