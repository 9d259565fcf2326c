package shortcut

import (
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/podtopologyspread"
)

// reach is what decides how many domains a constraint has, for pods of one shape.
type reach struct {
	key, allKeys string
	honours      suitability
}

// domainCount is a number of domains, and the edition of the census in which it was counted.
type domainCount struct{ edition, domains int }

// hardSpread stands in for PodTopologySpread's Filter in one cycle.
type hardSpread struct {
	plugin      fwk.PreFilterPlugin
	constraints []constraint
	// pods[i] counts the matching pods in each domain of constraint i. The pod fits a domain that has at most most[i].
	pods               [][]int32
	most               []int
	unlabelled, skewed *fwk.Status
}

func (y *cycle) countHardSpread() {
	h := y.hard
	h.unlabelled = fwk.NewStatus(fwk.UnschedulableAndUnresolvable, podtopologyspread.ErrReasonNodeLabelNotMatch).WithPlugin(podtopologyspread.Name)
	h.skewed = fwk.NewStatus(fwk.Unschedulable, podtopologyspread.ErrReasonConstraintsNotMatch).WithPlugin(podtopologyspread.Name)
	for i := range h.constraints {
		c := &h.constraints[i]
		pods := y.podsByDomain(c, h.constraints, make([]int32, len(c.domains)))
		most := y.minMatchNum(c, h.constraints, pods) + int(c.maxSkew)
		if c.selector.Matches(labels.Set(y.pod.Labels)) {
			most--
		}
		h.pods = append(h.pods, pods)
		h.most = append(h.most, most)
	}
}

func (h *hardSpread) check(id nodeID) *fwk.Status {
	for i := range h.constraints {
		place := h.constraints[i].places[id]
		switch {
		case !place.labelled:
			return h.unlabelled
		case int(h.pods[i][place.domain]) > h.most[i]:
			return h.skewed
		}
	}
	return nil
}

// minMatchNum returns how many pods the emptiest domain has.
func (y *cycle) minMatchNum(c *constraint, all []constraint, pods []int32) int {
	fewest := math.MaxInt32
	occupied := 0
	for _, count := range pods {
		if count > 0 {
			fewest = min(fewest, int(count))
			occupied++
		}
	}
	if domains := y.domainsOf(c, all); domains > occupied || domains < int(c.minDomains) {
		return 0
	}
	return fewest
}

func (y *cycle) domainsOf(c *constraint, all []constraint) int {
	key := reach{key: c.key, honours: c.honours}
	for i := range all {
		key.allKeys += all[i].key + " "
	}
	count := y.memo.domains[key]
	if count.edition != y.census.edition {
		count = domainCount{edition: y.census.edition}
		seen := make([]bool, len(c.domains))
		for _, id := range y.census.order {
			if domain := c.places[id].domain; !seen[domain] && hasEveryKey(id, all) && y.suits(id, c.honours) {
				seen[domain] = true
				count.domains++
			}
		}
		y.memo.domains[key] = count
	}
	return count.domains
}

// podsByDomain counts the matching pods, on the nodes that suit the constraint and have the required ones' keys.
func (y *cycle) podsByDomain(c *constraint, required []constraint, pods []int32) []int32 {
	anywhere := c.honours == matchesAffinity && len(y.pod.Spec.NodeSelector) == 0 && y.pod.Spec.Affinity == nil
	for _, group := range y.matching(c) {
		for _, on := range group.on {
			if hasEveryKey(on.id, required) && (anywhere || y.suits(on.id, c.honours)) {
				pods[c.places[on.id].domain] += on.pods
			}
		}
	}
	return pods
}

// matching returns the cohorts that count for a constraint. As in upstream, an empty selector matches no pod,
// and terminating pods do not count.
func (y *cycle) matching(c *constraint) []*cohort {
	if c.selector.Empty() {
		return nil
	}
	return slices.DeleteFunc(y.census.matching(y.pod.Namespace, c.selector), func(group *cohort) bool { return group.leaving })
}

func hasEveryKey(id nodeID, constraints []constraint) bool {
	for i := range constraints {
		if !constraints[i].places[id].labelled {
			return false
		}
	}
	return true
}
