package diagnose

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/preadmit/preadmit/internal/causes"
)

// How much a fact favours a cause. They are judgements, and only their order matters much.
const (
	hint     = 1
	sign     = 3
	telltale = 6
)

// ranking weighs the causes that a rejection allows. Facts favour some and rule others out.
type ranking struct {
	weights  map[causes.Cause]float64
	evidence map[causes.Cause][]string
	proved   causes.Cause
	// general is evidence that bears on every cause.
	general []string
}

// newRanking takes the causes in the order in which they are to be expected.
func newRanking(allowed ...causes.Cause) *ranking {
	r := &ranking{weights: map[causes.Cause]float64{}, evidence: map[causes.Cause][]string{}}
	for i, cause := range allowed {
		r.weights[cause] = 2 / float64(1+i)
	}
	return r
}

// allowedBy lists what can lie behind a message, the commonest first.
func allowedBy(p *phrase, message string) []causes.Cause {
	message = lower(message)
	switch {
	case p.cause == causes.Race:
		return []causes.Cause{causes.Race, causes.Readmission, causes.NodeName, causes.StaticPod, causes.OtherScheduler, causes.DaemonSetPod, causes.KubeletBug, causes.Overhead, causes.Resize, causes.Miscount, causes.NodeShrank, causes.Device, causes.TooLarge}
	case p.cause == causes.NodeChanged && p.reason == "NodeAffinity":
		return []causes.Cause{causes.Readmission, causes.NodeChanged, causes.NodeName}
	case p.cause == causes.NodeChanged:
		return []causes.Cause{causes.NodeChanged, causes.NodeName, causes.Readmission}
	case p.cause == causes.HostPort:
		return []causes.Cause{causes.HostPort, causes.NodeName, causes.ForgottenPort, causes.OtherScheduler, causes.Readmission, causes.StaticPod}
	case p.cause == causes.Device && message == "":
		return []causes.Cause{causes.Device, causes.Readmission, causes.Alignment, causes.NoVictim}
	// A plugin has not registered yet when a kubelet that has just started judges its pods.
	case p.cause == causes.Device && (strings.Contains(message, "no healthy devices") || strings.Contains(message, "unregistered device") || strings.Contains(message, "previously allocated")):
		return []causes.Cause{causes.Readmission, causes.Device}
	case p.cause == causes.Device || p.cause == causes.Alignment && p.reason != "SMTAlignmentError":
		return []causes.Cause{p.cause, causes.Readmission}
	default:
		return []causes.Cause{p.cause}
	}
}

func (r *ranking) allows(cause causes.Cause) bool {
	_, allowed := r.weights[cause]
	return allowed
}

// favour takes a negative weight for a fact that speaks against the cause.
func (r *ranking) favour(cause causes.Cause, weight float64, why string) {
	if r.allows(cause) {
		r.weights[cause] += weight
		if why != "" {
			r.evidence[cause] = append(r.evidence[cause], why)
		}
	}
}

func (r *ranking) ruleOut(excluded ...causes.Cause) {
	for _, cause := range excluded {
		if len(r.weights) > 1 {
			delete(r.weights, cause)
		}
	}
}

// prove keeps the first proof.
func (r *ranking) prove(cause causes.Cause, why string) {
	r.proved = cmp.Or(r.proved, cause)
	if why != "" {
		r.evidence[cause] = append(r.evidence[cause], why)
	}
}

// decide calls a cause known only if it is proved, or is the last one left.
func (r *ranking) decide(f *Finding) {
	const mostAlternatives = 3
	ranked := slices.SortedFunc(maps.Keys(r.weights), func(a, b causes.Cause) int { return cmp.Or(cmp.Compare(r.weights[b], r.weights[a]), cmp.Compare(a, b)) })
	if r.proved != "" {
		ranked = []causes.Cause{r.proved}
	}
	f.Cause = ranked[0]
	f.Certainty = Known
	f.Evidence = slices.Concat(r.general, r.evidence[f.Cause])
	for _, cause := range ranked[1:min(len(ranked), 1+mostAlternatives)] {
		f.Certainty = Likely
		f.Alternatives = append(f.Alternatives, Alternative{Cause: cause, If: signs[cause]})
	}
}
