package generate

import (
	"fmt"
	"math"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubernetes/pkg/apis/scheduling"

	"github.com/preadmit/preadmit/simulator/trace"
)

const (
	mostReplicas = 500
	priorityHigh = "high"
)

func classes() []trace.Object {
	return []trace.Object{&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: priorityHigh}, Value: 1000}}
}

// daemonSets makes up to three, and at most a fifth of the pods.
func (g *generator) daemonSets() (sets []trace.Object) {
	for i, name := range []string{"network-agent", "log-agent", "metrics-agent"}[:min(g.Pods/g.Nodes/5, 3)] {
		selector, template := newTemplate(name, container("agent", name, 100+50*int64(i), 128))
		template.Spec.PriorityClassName = scheduling.SystemNodeCritical
		template.Spec.Tolerations = []v1.Toleration{{Operator: v1.TolerationOpExists}}
		sets = append(sets, &appsv1.DaemonSet{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: name},
			Spec:       appsv1.DaemonSetSpec{Selector: selector, Template: template},
		})
	}
	return sets
}

// deployments returns Deployments of log-normal sizes: most are small, and most pods are in the large ones.
func (g *generator) deployments(pods int) (deployments []*appsv1.Deployment) {
	largest := min(mostReplicas, pods/5+1)
	for pods > 0 {
		replicas := min(1+int(math.Exp(2.5+float64(1.5*g.dice.NormFloat64()))), largest, pods)
		pods -= replicas
		name := fmt.Sprint(pick(g, "web", "api", "worker", "cache"), "-", len(deployments))
		selector, template := g.podShape(name)
		deployments = append(deployments, &appsv1.Deployment{
			ObjectMeta: metav1.ObjectMeta{Namespace: fmt.Sprint("team-", g.dice.IntN(1+g.Pods/2000)), Name: name},
			Spec:       appsv1.DeploymentSpec{Replicas: new(int32(replicas)), Selector: selector, Template: template},
		})
	}
	return deployments
}

func (g *generator) podShape(name string) (*metav1.LabelSelector, v1.PodTemplateSpec) {
	milliCPU := pick[int64](g, 50, 100, 100, 100, 250, 250, 250, 500, 500, 1000, 2000)
	selector, template := newTemplate(name, container("app", name, milliCPU, milliCPU*pick[int64](g, 1, 2, 4)))
	spec := &template.Spec
	if g.oneIn(4) {
		proxy := container("proxy", "proxy", 100, 128)
		proxy.RestartPolicy = new(v1.ContainerRestartPolicyAlways)
		spec.InitContainers = []v1.Container{proxy}
	}
	if g.oneIn(10) {
		spec.PriorityClassName = priorityHigh
	}
	if g.oneIn(10) && g.Nodes >= dedicatedFrom {
		spec.NodeSelector = map[string]string{poolLabel: dedicated}
		spec.Tolerations = []v1.Toleration{{Key: dedicated, Operator: v1.TolerationOpExists}}
	}
	return selector, template
}

func newTemplate(name string, main v1.Container) (*metav1.LabelSelector, v1.PodTemplateSpec) {
	labels := map[string]string{"app": name}
	return &metav1.LabelSelector{MatchLabels: labels}, v1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: v1.PodSpec{Containers: []v1.Container{main}}}
}

func container(name, image string, milliCPU, mebibytes int64) v1.Container {
	return v1.Container{Name: name, Image: image + ":1", Resources: v1.ResourceRequirements{Requests: amount(milliCPU, mebibytes)}}
}

func amount(milliCPU, mebibytes int64) v1.ResourceList {
	return v1.ResourceList{v1.ResourceCPU: *resource.NewMilliQuantity(milliCPU, resource.DecimalSI), v1.ResourceMemory: *resource.NewQuantity(mebibytes<<20, resource.BinarySI)}
}

// constrain adds spread constraints and anti-affinity. Where a required one could leave a pod Pending, it is
// only preferred: for anti-affinity among more pods than a quarter of their nodes, and for zones in a small
// pool.
func (g *generator) constrain(deployments []*appsv1.Deployment) {
	const fewestForZones = 12
	for _, d := range deployments {
		spec := &d.Spec.Template.Spec
		nodes := g.Nodes
		if spec.NodeSelector != nil {
			nodes /= 10
		}
		if g.oneIn(3) {
			spread := v1.TopologySpreadConstraint{
				MaxSkew:           1,
				TopologyKey:       v1.LabelTopologyZone,
				WhenUnsatisfiable: v1.ScheduleAnyway,
				LabelSelector:     d.Spec.Selector,
			}
			if g.oneIn(2) && nodes >= fewestForZones {
				spread.WhenUnsatisfiable = v1.DoNotSchedule
			}
			spec.TopologySpreadConstraints = []v1.TopologySpreadConstraint{spread}
		}
		if g.oneIn(10) {
			term := v1.PodAffinityTerm{TopologyKey: v1.LabelHostname, LabelSelector: d.Spec.Selector}
			apart := &v1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{term}}
			if int(*d.Spec.Replicas) > nodes/4 {
				apart = &v1.PodAntiAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []v1.WeightedPodAffinityTerm{{Weight: 100, PodAffinityTerm: term}}}
			}
			spec.Affinity = &v1.Affinity{PodAntiAffinity: apart}
		}
	}
}
