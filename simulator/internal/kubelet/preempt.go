package kubelet

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/preadmit/preadmit/simulator/internal/engine"
)

// victimOrder settles ties between equal victims, which upstream leaves to map order.
func (k *kubelet) victimOrder(pods []*v1.Pod) []*v1.Pod {
	if k.Recording == nil {
		k.dice.Shuffle(len(pods), func(i, j int) { pods[i], pods[j] = pods[j], pods[i] })
	} else {
		slices.SortStableFunc(pods, func(a, b *v1.Pod) int {
			return cmp.Compare(k.Recording.Rank[engine.KeyOf(a)], k.Recording.Rank[engine.KeyOf(b)])
		})
	}
	return pods
}

// kill is called by upstream's handler for each victim of a critical pod. A real
// kubelet admits nothing more until the victim has stopped; here its room is
// free at once, which gives the same verdicts sooner.
func (k *kubelet) kill(victim *v1.Pod, _ bool, _ *int64, setStatus func(*v1.PodStatus)) error {
	if k.evict(k.find(victim.UID)) {
		k.Witness.Preempted(victim)
		k.reportEnd(victim, setStatus)
	}
	return nil
}
