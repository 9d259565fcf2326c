package trace

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
)

// Limits on what a trace multiplies out to, with its copies, replicas and DaemonSets.
const (
	mostPods        = 1_000_000
	mostDaemonPods  = 5_000_000
	mostCopiedBytes = 1 << 30
)

// size adds up what a trace multiplies out to. It counts each workload once, at its largest.
type size struct {
	byName                               map[string]int
	pods, nodes, daemonSets, copiedBytes int
}

func (t *Trace) count(object Object, bytes int) error {
	s := &t.size
	behaviour, _ := BehaviourOf(object.GetAnnotations()) // Prepare has checked them
	if _, isPod := object.(*v1.Pod); isPod && behaviour.Copies == 0 {
		return nil // the file is as large as these are
	} else if s.byName == nil {
		s.byName = map[string]int{}
	}
	amount := max(behaviour.Copies, 1)
	total := &s.pods
	name := KindOf(object) + "/" + object.GetNamespace() + "/" + object.GetName()
	switch object.(type) {
	case *v1.Node:
		total = &s.nodes
	case *appsv1.DaemonSet:
		total = &s.daemonSets
	default:
		amount *= ReplicasOf(object)
	}
	*total += max(amount-s.byName[name], 0)
	s.byName[name] = max(amount, s.byName[name])
	s.copiedBytes += behaviour.Copies * bytes
	switch {
	case s.pods > mostPods || s.nodes > mostPods:
		return fmt.Errorf("with its copies and replicas, the trace comes to %d pods or nodes, and the limit is %d", max(s.pods, s.nodes), mostPods)
	case s.nodes*s.daemonSets > mostDaemonPods:
		return fmt.Errorf("%d DaemonSets on %d nodes could make more pods than the limit of %d", s.daemonSets, s.nodes, mostDaemonPods)
	case s.copiedBytes > mostCopiedBytes:
		return fmt.Errorf("its copies come to more than the limit of %d MiB", mostCopiedBytes>>20)
	default:
		return nil
	}
}
