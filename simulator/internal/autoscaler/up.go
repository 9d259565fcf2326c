package autoscaler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1 "k8s.io/kubernetes/pkg/apis/core/v1"
	"k8s.io/kubernetes/pkg/controller/daemon"
)

// estimate is the nodes of one pool that would take some of the waiting pods.
type estimate struct {
	pool *pool
	// zones has an entry for each node.
	zones  []string
	placed int
	left   []*v1.Pod
}

func (a *Autoscaler) scaleUp() {
	a.Overlooked = nil
	if len(a.unschedulable) == 0 {
		return
	}
	imagined := sets.New[string]()
	for _, name := range slices.Sorted(maps.Keys(a.members)) {
		if m := a.members[name]; m.upcoming {
			imagined.Insert(a.sketchNode(m.pool, m.zone))
		}
	}
	var waiting []*v1.Pod
	for _, uid := range slices.Sorted(maps.Keys(a.unschedulable)) {
		pod := a.unschedulable[uid]
		node := a.sketch.FirstFit(pod, nil, nil)
		if node == "" {
			waiting = append(waiting, pod)
			continue
		}
		if a.sketch.Put(pod, node); !imagined.Has(node) {
			a.Overlooked = append(a.Overlooked, pod)
		}
	}
	for best := a.cheapest(waiting); best != nil; best = a.cheapest(waiting) {
		e := a.pack(best, waiting)
		for _, zone := range e.zones {
			a.boot(best, zone)
		}
		waiting = e.left
	}
}

// cheapest returns the pool that costs least for each pod that it takes, or nil.
// Unless all have prices, a node costs its CPUs.
func (a *Autoscaler) cheapest(waiting []*v1.Pod) *pool {
	var useful []estimate
	for _, p := range a.pools {
		undo := a.sketch.Mark()
		if e := a.pack(p, waiting); e.placed > 0 {
			useful = append(useful, e)
		}
		undo()
	}
	if len(useful) == 0 {
		return nil
	}
	unpriced := slices.ContainsFunc(useful, func(e estimate) bool { return e.pool.PricePerHour == nil })
	perPod := func(e estimate) float64 {
		price := float64(e.pool.Template.Allocatable.Cpu().MilliValue())
		if !unpriced {
			price = *e.pool.PricePerHour
		}
		return price * float64(len(e.zones)) / float64(e.placed)
	}
	return slices.MinFunc(useful, func(x, y estimate) int { return cmp.Compare(perPod(x), perPod(y)) }).pool
}

// pack puts each pod on the first new node that it fits, in the sketch.
func (a *Autoscaler) pack(p *pool, waiting []*v1.Pod) estimate {
	e, opened := estimate{pool: p}, sets.New[string]()
	for _, pod := range waiting {
		node := a.sketch.FirstFit(pod, opened.Has, nil)
		for _, zone := range p.zonesEmptiestFirst(e.zones) {
			if node != "" || p.size+len(e.zones) >= p.Max {
				break
			}
			undo, fresh := a.sketch.Mark(), a.sketchNode(p, zone)
			if node = a.sketch.FirstFit(pod, func(name string) bool { return name == fresh }, nil); node == "" {
				undo()
			} else {
				opened, e.zones = opened.Insert(fresh), append(e.zones, zone)
			}
		}
		if node == "" {
			e.left = append(e.left, pod)
		} else {
			a.sketch.Put(pod, node)
			e.placed++
		}
	}
	return e
}

func (p *pool) zonesEmptiestFirst(planned []string) []string {
	if len(p.Zones) == 0 {
		return []string{""}
	}
	nodes := maps.Clone(p.inZone)
	for _, zone := range planned {
		nodes[zone]++
	}
	return slices.SortedStableFunc(slices.Values(p.Zones), func(x, y string) int { return nodes[x] - nodes[y] })
}

// sketchNode adds a node as it will be once it is up, with the pods that every node has.
func (a *Autoscaler) sketchNode(p *pool, zone string) string {
	a.sketched++
	node := p.NewNode(fmt.Sprint("(new)-", a.sketched), zone)
	a.sketch.AddNode(node)
	put := func(pod *v1.Pod) {
		a.sketched++
		pod = pod.DeepCopy()
		pod.UID = types.UID(fmt.Sprint(a.sketched))
		corev1.SetObjectDefaults_Pod(pod)
		a.sketch.Put(pod, node.Name)
	}
	for _, ds := range a.API.DaemonSets.List() {
		if runs, _ := daemon.NodeShouldRunDaemonPod(a.logger, node, ds); runs {
			put(&v1.Pod{ObjectMeta: ds.Spec.Template.ObjectMeta, Spec: ds.Spec.Template.Spec})
		}
	}
	for _, static := range a.Trace.StaticPods {
		if static.RunsOn(node) {
			put(&v1.Pod{ObjectMeta: static.ObjectMeta, Spec: static.Spec})
		}
	}
	return node.Name
}

func (a *Autoscaler) boot(p *pool, zone string) {
	node := p.NewNode(a.nextName(p), zone)
	node.Spec.Taints = append(node.Spec.Taints, p.StartupTaints...)
	a.enrol(node.Name, p, zone).upcoming = true
	a.Added, a.lastScaleUp = a.Added+1, a.Engine.Elapsed()
	a.Engine.After(a.dice.Delay(p.BootDelay), func() {
		a.Register(node)
		if len(p.StartupTaints) > 0 {
			a.Engine.After(a.dice.Delay(p.StartupTaintsFor), func() {
				a.API.UpdateNode(node, func(node *v1.Node) { node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, p.isStartupTaint) })
			})
		}
	})
}

func (p *pool) isStartupTaint(taint v1.Taint) bool {
	return slices.ContainsFunc(p.StartupTaints, func(startup v1.Taint) bool { return startup.MatchTaint(&taint) })
}
