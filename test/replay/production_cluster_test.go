package replay_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"time"
)

// A production cluster fills up until changesStart, is changed until changesEnd, and should be at rest by restStart.
const (
	changesStart  = 150 * time.Second
	changesEnd    = 210 * time.Second
	restStart     = 8 * time.Minute
	productionEnd = 9 * time.Minute
)

// production writes one random cluster of 20 to 300 nodes, shared by two schedulers.
type production struct {
	*rand.Rand
	documents []string
	pools     []nodePool
	milliCPU  int
}

type nodePool struct {
	name, label, version string
	nodes, cpus          int
}

func productionCluster(seed int) string { return newProduction(seed).String() }

func (p *production) String() string { return strings.Join(p.documents, "\n---\n") }

func newProduction(seed int) *production {
	p := &production{Rand: rand.New(rand.NewPCG(uint64(seed), 11))}
	p.add("{apiVersion: preadmit.io/v1, kind: Trace, duration: %v, timing: {watchLag: %s}}", productionEnd, p.pick("2ms..10ms", "2ms..10ms", "5ms..50ms"))
	p.add("{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: sandboxed}, handler: s, overhead: {podFixed: {cpu: 250m, memory: 128Mi}}}")
	p.add("{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 1000}")
	p.add("{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: low}, value: -10}")
	if p.IntN(5) == 0 {
		p.add(`{apiVersion: kubescheduler.config.k8s.io/v1, kind: KubeSchedulerConfiguration, profiles: [{schedulerName: default-scheduler,
  pluginConfig: [{name: NodeResourcesFit, args: {scoringStrategy: {type: MostAllocated}}}]}]}`)
	}
	p.addNodes()
	p.addSystemPods()
	p.addWorkloads()
	return p
}

func (p *production) add(format string, args ...any) {
	p.documents = append(p.documents, fmt.Sprintf(format, args...))
}

func (p *production) pick(choices ...string) string { return choices[p.IntN(len(choices))] }

// moment bunches changes together, as deploys and autoscalers do.
func (p *production) moment() time.Duration {
	const bunches = 6
	return changesStart + time.Duration(p.IntN(bunches))*(changesEnd-changesStart)/bunches + time.Duration(p.IntN(1500))*time.Millisecond
}

func (p *production) node(pool nodePool, i int) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: %s-%d, labels: {%s: %[1]s, topology.kubernetes.io/zone: zone-%[4]d}},
  status: {allocatable: {cpu: %dm, memory: %dGi, pods: 110}, nodeInfo: {kubeletVersion: %s}}}`, pool.name, i, pool.label, i%3, 1000*pool.cpus-90, 4*pool.cpus-1, pool.version)
}

func (p *production) addNodes() {
	nodes := int(20 * math.Pow(15, p.Float64()))
	pools := 2 + p.IntN(3)
	// The second label is not one that the plugin knows.
	label := p.pick("karpenter.sh/nodepool", "karpenter.sh/nodepool", "example.com/pool")
	newest := 36 + p.IntN(3)
	for i := range pools {
		pool := nodePool{fmt.Sprint("pool", i), label, fmt.Sprintf("v1.%d.1", newest-p.IntN(3)*min(i, 1)), (nodes + i) / pools, 4 << p.IntN(3)}
		p.pools = append(p.pools, pool)
		p.milliCPU += 1000 * pool.cpus * pool.nodes
		for n := range pool.nodes {
			p.add("%s", p.node(pool, n))
		}
		joinAt := p.moment()
		leaveAt := p.moment()
		for n := range p.IntN(2 + pool.nodes/4) {
			p.add("{at: %v, apply: %s}", joinAt+time.Duration(p.IntN(3000))*time.Millisecond, p.node(pool, pool.nodes+n))
		}
		for n := range p.IntN(2 + pool.nodes/10) {
			p.add("{at: %v, delete: {kind: Node, name: %s-%d}}", leaveAt, pool.name, n)
		}
	}
}

func (p *production) controller(kind, name, fields, annotations, spec string) string {
	group := "batch/v1"
	if kind != "Job" {
		group = "apps/v1"
		fields += " selector: {matchLabels: {app: " + name + "}},"
	}
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s}, spec: {%s template: {metadata: {labels: {app: %[3]s}, annotations: {%[5]s}}, spec: %s}}}",
		group, kind, name, fields, annotations, spec)
}

func sizedSpec(milliCPU, mebibytes int, extra ...string) string {
	return fmt.Sprintf("{%s containers: [{name: c, image: c, resources: {requests: {cpu: %dm, memory: %dMi}}}]}", strings.Join(extra, " "), milliCPU, mebibytes)
}

const newImage = "with: {spec: {template: {spec: {containers: [{name: c, image: new}]}}}}"

func (p *production) addSystemPods() {
	const critical = "priorityClassName: system-node-critical,"
	p.add("{apiVersion: preadmit.io/v1, kind: StaticPod, metadata: {name: proxy}, mirrorAfter: %s, spec: %s}", p.pick("50ms", "50ms", "1s..5s"), sizedSpec(100, 64, critical))
	for i := range 1 + p.IntN(2) {
		p.add("%s", p.controller("DaemonSet", fmt.Sprint("agent-", i), "updateStrategy: {rollingUpdate: {maxUnavailable: 20%}},", "", sizedSpec(100+50*p.IntN(5), 256, p.pick(critical, ""))))
	}
	if p.IntN(3) == 0 {
		p.add("{at: %v, patch: {kind: DaemonSet, name: agent-0, %s}}", p.moment(), newImage)
	}
	onePool := fmt.Sprintf("nodeSelector: {%s: pool0},", p.pools[0].label)
	switch p.IntN(6) {
	case 0:
		p.add("{at: %v, apply: %s}", p.moment(), p.controller("DaemonSet", "too-large", "", "", sizedSpec(20000, 256, onePool)))
	case 1:
		p.add("{at: %v, apply: %s}", p.moment(), p.controller("DaemonSet", "stuck", "", "", sizedSpec(500, 256, onePool,
			"affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: absent}}}]}},")))
	case 2:
		p.add("{at: %v, apply: %s}", p.moment(), p.controller("DaemonSet", "refused", "", "preadmit.io/refuse-creation: quota", sizedSpec(500, 256, onePool)))
	}
}

func (p *production) constraint(name string) string {
	selector := "labelSelector: {matchLabels: {app: " + name + "}}"
	pool := p.pools[p.IntN(len(p.pools))]
	switch p.IntN(12) {
	case 0, 1, 2:
		return fmt.Sprintf("topologySpreadConstraints: [{maxSkew: 2, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: %s, %s}],", p.pick("DoNotSchedule", "ScheduleAnyway"), selector)
	case 3:
		return "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, " + selector + "}]}},"
	case 4:
		return fmt.Sprintf("nodeSelector: {%s: %s},", pool.label, pool.name)
	case 5:
		return "runtimeClassName: sandboxed,"
	default:
		return ""
	}
}

// addWorkloads asks for 60% to 110% of the cluster, a part of that late.
func (p *production) addWorkloads() {
	workloads := 24 + p.IntN(25)
	each := float64(p.milliCPU) * (0.6 + 0.5*p.Float64()) / float64(workloads)
	for i := range workloads {
		name := fmt.Sprint("app-", i)
		milliCPU := []int{500, 750, 1000, 1500, 2000, 2500, 3500}[p.IntN(7)]
		replicas := max(1, int(math.Round(each*2*p.Float64()/float64(milliCPU))))
		spec := func(extra string) string {
			return sizedSpec(milliCPU, milliCPU*(1+p.IntN(5)), "schedulerName: "+[]string{"default-scheduler", "secondary"}[i%2]+",",
				p.pick("", "", "", "", "priorityClassName: low,", "priorityClassName: high,"), p.constraint(name), extra)
		}
		switch p.IntN(10) {
		case 0:
			p.add("{at: %v, apply: %s}", p.moment(), p.controller("Job", name, fmt.Sprintf("parallelism: %d, completions: %d, backoffLimit: 1000,", replicas, 2*replicas),
				"preadmit.io/run-for: 10s..30s", spec("restartPolicy: Never,")))
		case 1:
			p.add("{at: %v, apply: {apiVersion: v1, kind: Pod, metadata: {name: %s, labels: {app: %[2]s}, annotations: {preadmit.io/copies: '%d'}}, spec: %s}}", p.moment(), name, replicas, spec(""))
		case 2:
			p.add("{at: %v, apply: %s}", p.moment(), p.controller("Deployment", name, fmt.Sprintf("replicas: %d,", replicas), "", spec("")))
		default:
			p.add("{at: %ds, apply: %s}", 30+p.IntN(60), p.controller("Deployment", name, fmt.Sprintf("replicas: %d,", replicas), "preadmit.io/stop-after: "+p.pick("500ms..1s", "2s..10s"), spec("")))
			if p.IntN(5) == 0 {
				p.add("{at: %v, patch: {kind: Deployment, name: %s, %s}}", p.moment(), name, newImage)
			}
		}
	}
}
