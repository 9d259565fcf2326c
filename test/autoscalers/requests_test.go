//go:build linux

package autoscalers_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/preadmit/preadmit/test/internal/cluster"
)

// values are the defaults, but for 500m that is kept free on the nodes of two pools. No autoscaler can know of that.
const values = `scheduler: {args: {kubelets: [{nodeSelector: {matchExpressions: [{key: pool, operator: In, values: [margin, tolerant]}]}, margin: {cpu: 500m}}]}}`

// nodeCounts is by pool.
type nodeCounts map[string]int

// play is one autoscaler beside one way of running preadmit.
type play struct {
	*cloud
	autoscaler, policy string
	// spec has further fields for each pod's spec.
	spec string
	ours *cluster.Server
	// idleScans is how many scans must change nothing before a stage is over.
	idleScans int
}

func TestEveryPodGetsANodeAndNothingFlaps(t *testing.T) {
	t.Parallel()
	for autoscaler, idleScans := range map[string]int{clusterAutoscaler: 10, karpenter: 5} {
		for _, policy := range []string{"stock", "plugin", "gate"} {
			t.Run(autoscaler+"/"+policy, func(t *testing.T) {
				var pools []pool
				for _, name := range []string{"web", "overhead", "margin", "tolerant"} {
					pools = append(pools, pool{name: name, machines: []machine{{"m8", 7910, 30, 0.4}}, zones: []string{"a"}, awaitsKubelet: true})
				}
				p := &play{cloud: startCloud(t, autoscaler, pools), autoscaler: autoscaler, policy: policy, idleScans: idleScans}
				p.kubelets = map[string]*cluster.Process{}
				p.mayLosePods = policy == "stock"
				p.install()
				p.scaleUpAndDown()
				if policy != "stock" {
					p.expectACleanEnd()
				}
			})
		}
	}
}

func (p *play) install() {
	file := p.Write("values.yaml", values)
	switch p.policy {
	case "plugin":
		p.Install(cluster.Render(p, "--values", file, "--set", "gate.enabled=false"))
		p.ours = p.StartScheduler(cluster.SchedulerOptions{}).Server
		p.spec = "schedulerName: " + cluster.SchedulerName + ","
	case "gate":
		p.Install(cluster.Render(p, "--values", file))
		p.ours = p.StartGate(nil).Server
	}
}

func (p *play) scaleUpAndDown() {
	web := func(replicas int, version string) string {
		return deployment("web", "web", replicas, "cpu: 2500m", p.spec+"hostname: "+version+",")
	}
	// For each of these workloads, three pods seem to fit on a node, but only two do.
	others := func(replicas int) string {
		return deployment("sandboxed", "overhead", replicas, "cpu: 2350m", p.spec+"runtimeClassName: sandboxed,") + deployment("large", "margin", replicas, "cpu: 2600m", p.spec)
	}
	tolerant := func(replicas int) string {
		return deployment("tolerant", "tolerant", replicas, "cpu: 2600m", p.spec+"tolerations: [{operator: Exists}],")
	}

	// Pods are held on each new node here, which must buy nothing.
	p.stage("a scale-up from zero", daemonSet("web", "300m")+web(6, "v1")+tolerant(2), 8)
	p.expect(nodeCounts{"web": 2, "tolerant": 1})

	p.stage("a rollout with surge", web(6, "v2"), 8)
	webNodes := 2
	if p.isSpreadTooEvenlyToShrink() {
		p.Log("each web node is more than half full, so Cluster Autoscaler keeps the surge node")
		webNodes = 3
	}
	p.expect(nodeCounts{"web": webNodes, "tolerant": 1})

	p.Apply("{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: sandboxed}, handler: runsc, overhead: {podFixed: {cpu: 250m}}}")
	p.stage("overhead, a margin and a pod that tolerates everything", others(5)+tolerant(3), 19)
	p.expect(nodeCounts{"web": webNodes, "overhead": 3, "margin": 3, "tolerant": 2})

	p.idleScans = 10 // Karpenter empties one node after another
	p.stage("a scale-down", others(3)+web(1, "v2"), 10)
	p.expect(nodeCounts{"web": 1, "overhead": 2, "margin": 2, "tolerant": 2})

	if p.autoscaler == karpenter && p.policy != "stock" {
		p.driftAKeptNode(10)
	}
}

func (p *play) counts() nodeCounts {
	counts := nodeCounts{}
	for _, node := range p.nodes {
		counts[node.Labels["pool"]]++
	}
	return counts
}

func (p *play) stage(name, manifests string, running int) {
	p.Helper()
	p.changes = nil
	p.Apply(manifests)
	p.settle(running, p.idleScans)
	p.Logf("%s: %d rejected; the nodes changed by %v, to %v", name, len(p.Pods("").Rejected()), p.changes, p.counts())
	for _, pod := range p.Pods("app").Refused() {
		p.Logf("%s: stock leaves %s Pending: %s", name, pod.Name, cluster.Refusal(pod))
	}
	for i, change := range p.changes {
		pool, removed := strings.CutPrefix(change, "-")
		if p.policy != "stock" && removed && slices.Contains(p.changes[i:], "+"+pool) {
			p.Errorf("%s: a node of %s was removed, and one was added again", name, pool)
		}
	}
}

func (p *play) expect(want nodeCounts) {
	p.Helper()
	if p.policy != "stock" && !maps.Equal(p.counts(), want) {
		p.Errorf("the nodes are %v, want %v", p.counts(), want)
	}
}

// isSpreadTooEvenlyToShrink is true if the rollout happened to end with two pods on each of three nodes, and we keep none.
// Cluster Autoscaler removes no node that is over half full, with or without us.
func (p *play) isSpreadTooEvenlyToShrink() bool {
	nodes := p.nodesOf("web")
	return p.autoscaler == clusterAutoscaler && len(nodes) == 3 && !slices.ContainsFunc(nodes, func(node v1.Node) bool {
		return len(p.Pods("app=web").On(node.Name)) != 2 || len(p.StandIns().On(node.Name)) > 0
	})
}

func (p *play) driftAKeptNode(running int) {
	old := p.nodesOf("margin")
	if !slices.ContainsFunc(old, func(node v1.Node) bool { return len(p.StandIns().On(node.Name)) > 0 }) {
		p.Fatal("no node is kept")
	}
	drifted := pool{name: "margin", machines: []machine{{name: "m8"}}, zones: []string{"a"}, awaitsKubelet: true}
	p.changes = nil
	p.Apply(strings.Replace(drifted.nodePool(), "labels: {", "labels: {image: next, ", 1))
	for _, node := range old {
		p.WaitFor("the replacement of "+node.Name, func() bool {
			p.tend()
			_, exists := p.nodes[node.Name]
			return !exists
		})
	}
	p.settle(running, p.idleScans)
	p.Logf("drift: the nodes changed by %v, to %v", p.changes, p.counts())
}

// expectACleanEnd crashes our programs and deletes their ServiceAccount, as an uninstall would. Nothing of ours
// may outlast that.
func (p *play) expectACleanEnd() {
	if rejected := p.Pods("").Rejected(); len(rejected) > 0 {
		p.Errorf("%d pods were rejected, such as: %s", len(rejected), rejected[0].Status.Message)
	}
	p.ours.Kill()
	if len(p.StandIns()) == 0 {
		p.Error("no node is kept")
	}
	p.Must(p.Client.CoreV1().ServiceAccounts(cluster.Namespace).Delete(p.Context(), "preadmit-stand-in", metav1.DeleteOptions{}))
	p.WaitFor("the stand-ins to go", func() bool { return len(p.StandIns()) == 0 })
	p.ExpectNoWriteToANode()
}
