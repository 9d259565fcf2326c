package shortcut

import (
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// cohorts finds the pods that a selector matches, and those whose own selectors match a pod.
type cohorts struct {
	byKey   map[cohortKey]*cohort
	byLabel map[label][]*cohort
	// terms is by the namespace that a term is about. One that selects its namespaces is under NamespaceAll.
	terms map[string][]heldTerm
	// sweepAt is the number of cohorts at which the empty ones are dropped.
	sweepAt int
	// last is the cohort of lastPod. The next pod is often another replica.
	last    *cohort
	lastPod *v1.Pod
}

// cohort is the pods that neither spreading nor affinity can tell apart.
type cohort struct {
	example *framework.PodInfo
	labels  labels.Set
	leaving bool
	on      []presence
}

type presence struct {
	id   nodeID
	pods int32
}

type cohortKey struct {
	namespace, labels, affinity string
	leaving                     bool
}

// label is a key and value within a namespace. With no key, it stands for every pod in the namespace.
type label struct{ namespace, key, value string }

type heldTerm struct {
	selector labels.Selector
	holders  *cohort
}

func (c *cohorts) count(id nodeID, pod *v1.Pod, change int32) {
	if last := c.lastPod; last == nil || last.Namespace != pod.Namespace || last.DeletionTimestamp != pod.DeletionTimestamp ||
		last.Spec.Affinity != pod.Spec.Affinity || !maps.Equal(last.Labels, pod.Labels) {
		c.last = c.cohortOf(pod)
		c.lastPod = pod
	}
	group := c.last
	i := slices.IndexFunc(group.on, func(p presence) bool { return p.id == id })
	if i < 0 {
		group.on = append(group.on, presence{id, change})
		return
	}
	group.on[i].pods += change
	if group.on[i].pods == 0 {
		group.on = slices.Delete(group.on, i, i+1)
	}
}

func (c *cohorts) cohortOf(pod *v1.Pod) *cohort {
	key := cohortKey{namespace: pod.Namespace, labels: labels.Set(pod.Labels).String(), leaving: pod.DeletionTimestamp != nil}
	affinity := affinityToPods(pod)
	if affinity != nil {
		encoded, _ := affinity.Marshal() // it sorts maps, and cannot fail
		key.affinity = string(encoded)
	}
	if group := c.byKey[key]; group != nil {
		return group
	}
	// As in upstream's cache, a term that cannot be parsed is left out.
	example, _ := framework.NewPodInfo(&v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Labels: pod.Labels}, Spec: v1.PodSpec{Affinity: affinity}})
	if len(c.byKey) >= c.sweepAt {
		c.sweep()
	}
	group := &cohort{example: example, labels: pod.Labels, leaving: key.leaving}
	c.file(key, group)
	return group
}

// sweep drops the cohorts that have no pods. Each pod of a StatefulSet or a Job may be a cohort of its own, so
// they would pile up.
func (c *cohorts) sweep() {
	all := c.byKey
	*c = cohorts{byKey: map[cohortKey]*cohort{}, byLabel: map[label][]*cohort{}, terms: map[string][]heldTerm{}}
	for key, group := range all {
		if len(group.on) > 0 {
			c.file(key, group)
		}
	}
	c.sweepAt = 2*len(c.byKey) + 1
}

func (c *cohorts) file(key cohortKey, group *cohort) {
	c.byKey[key] = group
	under := func(l label) { c.byLabel[l] = append(c.byLabel[l], group) }
	for _, namespace := range []string{key.namespace, metav1.NamespaceAll} {
		under(label{namespace: namespace})
		for name, value := range group.labels {
			under(label{namespace, name, value})
		}
	}
	for _, term := range termsOf(group.example) {
		for _, namespace := range namespacesOf(term) {
			c.terms[namespace] = append(c.terms[namespace], heldTerm{term.Selector, group})
		}
	}
}

// matching returns the cohorts that a selector matches. It tests only those that have the selector's rarest label.
func (c *cohorts) matching(namespace string, selector labels.Selector) []*cohort {
	candidates := c.byLabel[label{namespace: namespace}]
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		if value, exact := selector.RequiresExactMatch(r.Key()); exact {
			if with := c.byLabel[label{namespace, r.Key(), value}]; len(with) < len(candidates) {
				candidates = with
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(candidates), func(group *cohort) bool { return len(group.on) == 0 || !selector.Matches(group.labels) })
}

// concernedWith returns the cohorts with a term that may match the pod, once for each such term.
func (c *cohorts) concernedWith(pod *v1.Pod) (holders []*cohort) {
	for _, namespace := range []string{pod.Namespace, metav1.NamespaceAll} {
		for _, term := range c.terms[namespace] {
			if len(term.holders.on) > 0 && term.selector.Matches(labels.Set(pod.Labels)) {
				holders = append(holders, term.holders)
			}
		}
	}
	return holders
}

// affinityToPods returns a pod's affinity and anti-affinity to other pods, or nil if it has neither.
func affinityToPods(pod *v1.Pod) *v1.Affinity {
	a := pod.Spec.Affinity
	if a == nil || a.PodAffinity == nil && a.PodAntiAffinity == nil {
		return nil
	}
	return &v1.Affinity{PodAffinity: a.PodAffinity, PodAntiAffinity: a.PodAntiAffinity}
}

func termsOf(pod *framework.PodInfo) []fwk.AffinityTerm {
	terms := slices.Concat(pod.RequiredAffinityTerms, pod.RequiredAntiAffinityTerms)
	for _, weighted := range slices.Concat(pod.PreferredAffinityTerms, pod.PreferredAntiAffinityTerms) {
		terms = append(terms, weighted.AffinityTerm)
	}
	return terms
}

// namespacesOf returns the namespaces that a term may concern. A term with a namespace selector may concern all.
func namespacesOf(term fwk.AffinityTerm) []string {
	if _, selects := term.NamespaceSelector.Requirements(); selects {
		return []string{metav1.NamespaceAll}
	}
	return term.Namespaces.UnsortedList()
}
