package ledger

// A kubelet counts its static pods from the start, but the API shows each only
// when its mirror pod is created. Until then the node owes room to the static
// pods that are declared for it, that its siblings run, or whose mirror it lost.
//
// Bound: StaticPodDebtTimeout from when the node first became schedulable or
// the mirror pod vanished.

import (
	"maps"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	kubetypes "k8s.io/kubernetes/pkg/kubelet/types"

	"github.com/preadmit/preadmit/pkg/admission"
	"github.com/preadmit/preadmit/pkg/apis/config"
)

// staticPodName is namespace/name as in the manifest, without the node's suffix.
type staticPodName string

type declaredStaticPod struct {
	name  staticPodName
	nodes labels.Selector
	cost  *admission.Pod
}

type lostMirror struct {
	cost *admission.Pod
	at   time.Time
}

func declareStaticPods(pods []config.StaticPod) ([]declaredStaticPod, error) {
	var declared []declaredStaticPod
	for _, pod := range pods {
		nodes, err := selectorOf(pod.NodeSelector)
		if err != nil {
			return nil, err
		}
		container := v1.Container{Resources: v1.ResourceRequirements{Requests: pod.Requests}}
		for _, port := range pod.HostPorts {
			container.Ports = append(container.Ports, v1.ContainerPort{HostPort: port.Port, Protocol: port.Protocol})
		}
		cost := admission.NewPod(&v1.Pod{Spec: v1.PodSpec{Containers: []v1.Container{container}}})
		declared = append(declared, declaredStaticPod{staticPodName(pod.Namespace + "/" + pod.Name), nodes, cost})
	}
	return declared, nil
}

// staticPodOf returns the static pod that a mirror pod stands for, or "".
func staticPodOf(pod *v1.Pod) staticPodName {
	if !kubetypes.IsMirrorPod(pod) {
		return ""
	}
	return staticPodName(pod.Namespace + "/" + strings.TrimSuffix(pod.Name, "-"+strings.ToLower(pod.Spec.NodeName)))
}

func (a *account) addMirror(entry *podEntry) {
	if name := entry.staticPod; name != "" {
		a.pool.count(a, -1)
		a.mirrors[name] = entry
		delete(a.lostMirrors, name)
		a.pool.count(a, +1)
	}
}

func (a *account) removeMirror(entry *podEntry) {
	if name := entry.staticPod; name != "" && a.mirrors[name] == entry {
		a.pool.count(a, -1)
		delete(a.mirrors, name)
		a.pool.count(a, +1)
	}
}

// noteLostMirror remembers a deleted mirror pod, whose static pod runs on.
func (l *Ledger) noteLostMirror(a *account, entry *podEntry, at time.Time) {
	name := entry.staticPod
	if name == "" || a.node == nil {
		return
	}
	maps.DeleteFunc(a.lostMirrors, func(_ staticPodName, lost lostMirror) bool {
		return at.Sub(lost.at) > l.args.StaticPodDebtTimeout.Duration
	})
	a.lostMirrors[name] = lostMirror{entry.cost, at}
}

func (l *Ledger) staticPodClaims(claims []claim, a *account, early podSet) []claim {
	first := len(claims)
	owe := func(name staticPodName, cost *admission.Pod, since time.Time) {
		if a.mirrors[name] != nil || early.has(func(pod *Resident) bool { return pod.staticPod == name }) {
			return
		}
		holder := "static pod " + string(name)
		for _, other := range claims[first:] {
			if other.holder == holder {
				return // a better source has spoken
			}
		}
		until := since.Add(l.args.StaticPodDebtTimeout.Duration)
		claims = append(claims, claim{kind: staticPodClaim, holder: holder, pod: cost, until: until})
	}
	for name, lost := range a.lostMirrors {
		owe(name, lost.cost, lost.at)
	}
	for _, pod := range l.declared {
		if pod.nodes.Matches(labels.Set(a.node.Labels)) {
			owe(pod.name, pod.cost, a.joined)
		}
	}
	if a.pool != nil {
		for name, cost := range a.pool.usual {
			owe(name, cost, a.joined)
		}
	}
	return claims
}
