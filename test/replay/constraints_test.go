package replay_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/preadmit/preadmit/simulator"
)

// constrained writes a random cluster that uses every field of spread constraints and pod affinity.
type constrained struct{ *rand.Rand }

func (c constrained) oneOf(choices ...string) string { return choices[c.IntN(len(choices))] }

// upTo joins that many draws or fewer.
func (c constrained) upTo(most int, draw func() string) string {
	draws := make([]string, c.IntN(most+1))
	for i := range draws {
		draws[i] = draw()
	}
	return strings.Join(draws, ", ")
}

func (c constrained) nodeLabels() string {
	return c.oneOf("", "rack: r1, ", "rack: r2, ", "rack: r3, ", `rack: "", `) + c.oneOf("", "disk: ssd, ") + c.oneOf("kubernetes.io/hostname: shared, ", "", "", "", "") +
		c.oneOf("", "topology.kubernetes.io/zone: a", "topology.kubernetes.io/zone: a", "topology.kubernetes.io/zone: b", "topology.kubernetes.io/zone: c")
}

func (c constrained) node(i int) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Node, metadata: {name: n%d, labels: {%s}}, spec: {taints: [%s]}, status: {allocatable: {cpu: %s, memory: %s, pods: %s}}}",
		i, c.nodeLabels(), c.oneOf("", "", "", "{key: spot, effect: NoSchedule}", "{key: old, effect: PreferNoSchedule}"), c.oneOf("2", "3500m", "4"), c.oneOf("2Gi", "7Gi"), c.oneOf("4", "110"))
}

func (c constrained) selector(app string) string {
	own := "labelSelector: {matchLabels: {app: " + app + "}}, "
	return c.oneOf(own, own, own, "labelSelector: {matchLabels: {tier: front}}, ", "labelSelector: {}, ", "",
		"labelSelector: {matchExpressions: [{key: app, operator: In, values: [w0, w1]}]}, ", "labelSelector: {matchExpressions: [{key: tier, operator: DoesNotExist}]}, ")
}

func (c constrained) spread(app string) string {
	var constraints []string
	for _, key := range []string{"topology.kubernetes.io/zone", "kubernetes.io/hostname", "rack"} {
		for _, action := range []string{"ScheduleAnyway", c.oneOf("DoNotSchedule", "DoNotSchedule", "DoNotSchedule, minDomains: 3", "DoNotSchedule, minDomains: 4")} {
			if c.IntN(4) > 0 {
				continue
			}
			selector := c.selector(app)
			if selector != "" {
				selector += c.oneOf("", "matchLabelKeys: [pod-template-hash], ")
			}
			constraints = append(constraints, fmt.Sprintf("{%s%s%smaxSkew: %d, topologyKey: %s, whenUnsatisfiable: %s}",
				selector, c.oneOf("", "nodeAffinityPolicy: Ignore, "), c.oneOf("", "nodeTaintsPolicy: Honor, "), 1+c.IntN(2), key, action))
		}
	}
	return "topologySpreadConstraints: [" + strings.Join(constraints, ", ") + "], "
}

func (c constrained) terms(app string) string {
	term := func() string {
		return fmt.Sprintf("{%s%stopologyKey: %s}", c.selector(app), c.oneOf("", "", "namespaces: [red, blue], ", "namespaceSelector: {}, ", "namespaceSelector: {matchLabels: {warm: sure}}, "),
			c.oneOf("kubernetes.io/hostname", "kubernetes.io/hostname", "topology.kubernetes.io/zone", "rack"))
	}
	weighted := func() string { return fmt.Sprintf("{weight: %d, podAffinityTerm: %s}", 1+c.IntN(100), term()) }
	return fmt.Sprintf("{requiredDuringSchedulingIgnoredDuringExecution: [%s], preferredDuringSchedulingIgnoredDuringExecution: [%s]}", c.upTo(1, term), c.upTo(2, weighted))
}

// named is the affinity of a pod for one node, or for two at once, which no node can be.
func (c constrained) named() string {
	name := func() string {
		return "{key: metadata.name, operator: In, values: [" + c.oneOf("n0", "n1", "n2") + "]}"
	}
	return "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchFields: [" + name() + ", " + c.upTo(1, name) + "]}]}}}, "
}

func (c constrained) workload(kind, namespace, app string, replicas int) string {
	spec := c.oneOf("", c.spread(app)) + c.oneOf("", "", "affinity: {podAffinity: "+c.terms(app)+"}, ", "affinity: {podAntiAffinity: "+c.terms(app)+"}, ", c.oneOf("", "", c.named())) +
		c.oneOf("", "", "nodeSelector: {disk: ssd}, ") + c.oneOf("", "tolerations: [{key: spot, operator: Exists}], ") + c.oneOf("", "", "priorityClassName: high, ") +
		c.oneOf("", "", "initContainers: [{name: s, image: s, restartPolicy: Always, resources: {requests: {cpu: 70m, memory: 33Mi}}}], ")
	requests := c.oneOf("cpu: 100m, memory: 700Mi", "cpu: 450m, memory: 200Mi", "cpu: 450m, memory: 200Mi", "cpu: 1, memory: 1Gi", "cpu: 300m", "")
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: %s, metadata: {namespace: %s, name: %[3]s}, spec: {replicas: %d, minReadySeconds: %d, selector: {matchLabels: {app: %[3]s}},
  template: {metadata: {labels: {%[6]sapp: %[3]s}}, spec: {%[7]scontainers: [{name: c, image: c, resources: {requests: {%[8]s}}}]}}}}`,
		kind, namespace, app, replicas, c.IntN(2), c.oneOf("", "tier: front, "), spec, requests)
}

func (c constrained) configuration() string {
	return `{apiVersion: kubescheduler.config.k8s.io/v1, kind: KubeSchedulerConfiguration, profiles: [{schedulerName: default-scheduler, ` + c.oneOf("", "",
		"pluginConfig: [{name: NodeResourcesFit, args: {scoringStrategy: {type: MostAllocated}}}]",
		"pluginConfig: [{name: NodeResourcesFit, args: {scoringStrategy: {type: LeastAllocated, resources: [{name: cpu, weight: 5}, {name: memory, weight: 1}]}}}]",
		"pluginConfig: [{name: InterPodAffinity, args: {hardPodAffinityWeight: 50, ignorePreferredTermsOfExistingPods: true}}]",
		`pluginConfig: [{name: PodTopologySpread, args: {defaultingType: List, defaultConstraints: [
  {maxSkew: 2, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule}, {maxSkew: 1, topologyKey: rack, whenUnsatisfiable: ScheduleAnyway}]}}]`,
		"plugins: {score: {enabled: [{name: NodeResourcesBalancedAllocation, weight: 9}], disabled: [{name: TaintToleration}]}}",
	) + "}]}"
}

func constrainedCluster(seed, nodes int) []string {
	c := constrained{rand.New(rand.NewPCG(uint64(seed), 0))}
	documents := []string{
		// A slow scheduler has pods waiting while they are changed and deleted.
		"{apiVersion: preadmit.io/v1, kind: Trace, timing: {schedulingCycle: " + c.oneOf("1ms", "1ms", "150ms") + "}}",
		c.configuration(), "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 10}",
		"{apiVersion: v1, kind: Namespace, metadata: {name: red, labels: {warm: sure}}}", "{apiVersion: v1, kind: Namespace, metadata: {name: blue}}",
	}
	for i := range nodes {
		documents = append(documents, c.node(i))
	}
	// Pods from a cluster skip the API server's admission, which would merge their matchLabelKeys into their selectors.
	for i := range 8 {
		documents = append(documents, fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {namespace: red, name: old%d, uid: old%[1]d, labels: {app: old, pod-template-hash: %s}},
  spec: {%scontainers: [{name: c, image: c, resources: {requests: {cpu: 10m, memory: 10Mi}}}]}}`, i, c.oneOf("a", "b"), c.spread("old")))
	}
	documents = append(documents, at("200ms", "delete: {kind: Pod, namespace: red, name: old7}"),
		at("400ms", "patch: {kind: Pod, namespace: red, name: old6, with: {spec: {tolerations: [{key: spot, operator: Exists}]}}}"),
		at("400ms", "patch: {kind: Pod, namespace: red, name: old5, with: {metadata: {labels: {app: w0}}}}"))
	second := func(from, to int) string { return fmt.Sprint(from+c.IntN(to-from), "s") }
	for i := range 7 {
		kind := c.oneOf("Deployment", "Deployment", "StatefulSet")
		namespace := c.oneOf("red", "red", "blue")
		app := fmt.Sprint("w", i)
		documents = append(documents, at(second(1, 10), "apply: "+c.workload(kind, namespace, app, 1+c.IntN(min(nodes, 25)))))
		if c.IntN(2) == 0 {
			documents = append(documents, at(second(10, 20), "apply: "+c.workload(kind, namespace, app, 1+c.IntN(min(nodes, 25)))))
		}
	}
	return append(documents,
		at(second(3, 15), "patch: {kind: Node, name: n0, with: {metadata: {labels: {"+c.nodeLabels()+"}}}}"),
		at(second(3, 9), "delete: {kind: Node, name: n1}"), at(second(9, 15), "apply: "+c.node(1)), at(second(3, 15), "apply: "+c.node(nodes)))
}

func TestSpreadingAndAffinityGiveWhatUpstreamsPluginsDo(t *testing.T) {
	for seed := range 60 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			nodes := []int{5, 9, 14, 20, 8, 260}[seed%6] // beyond 100, a scheduler looks at only some
			policy := []simulator.Policy{simulator.Stock, simulator.Plugin}[seed/6%2]
			wantSamePaths(t, "constraints", parse(t, constrainedCluster(seed, nodes)...), simulator.Options{Policy: policy, Seed: 1, Duration: 30 * time.Second})
		})
	}
}
