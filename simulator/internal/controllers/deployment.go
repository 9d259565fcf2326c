package controllers

import (
	"slices"
	"sort"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/kubernetes/pkg/controller"
	deploymentutil "k8s.io/kubernetes/pkg/controller/deployment/util"
	labelsutil "k8s.io/kubernetes/pkg/util/labels"

	"github.com/preadmit/preadmit/simulator/internal/engine"
)

type deployments struct {
	*loop
	// current remembers which ReplicaSet has the template of each version, since templates are slow to compare.
	current map[*appsv1.Deployment]types.UID
	// stages is by the ReplicaSet that is being rolled out.
	stages map[types.UID]*stageProgress
}

func startDeployments(config Config) {
	c := deployments{newLoop(config, "deployment-controller"), map[*appsv1.Deployment]types.UID{}, map[types.UID]*stageProgress{}}
	c.sync = c.syncDeployment
	watchOwned(c.loop, &c.API.ReplicaSets, "replicasets", "Deployment")
	watchOwners(c.loop, &c.API.Deployments, func(d *appsv1.Deployment) {
		for _, rs := range c.API.ReplicaSets.OwnedBy(d.UID) {
			c.client.Write(func() { c.API.ReplicaSets.Remove(engine.KeyOf(rs)) })
		}
	})
}

// rollout is a Deployment and its ReplicaSets.
type rollout struct {
	*appsv1.Deployment
	all, old []*appsv1.ReplicaSet
	current  *appsv1.ReplicaSet
	// mostNew and leastOld are the replicas that its stage allows.
	mostNew, leastOld int32
}

func (c deployments) syncDeployment(key types.NamespacedName, done func(ok bool)) {
	d := c.API.Deployments.Get(key)
	if d == nil || d.Spec.Paused {
		done(true)
		return
	}
	r := c.rolloutOf(d)
	r.mostNew, r.leastOld = c.limitsOfStage(r)
	var writes []func()
	if !deploymentutil.IsRollingUpdate(d) && c.stillRunning(r.all, r.current) {
		for _, rs := range r.old {
			writes = append(writes, c.scale(rs, 0))
		}
		c.enqueueAfter(key, c.Timing.PodStop.Max+c.Timing.WatchLag.Max+firstRetry)
	} else {
		writes = c.scaleUp(r)
		if len(writes) == 0 {
			writes = c.scaleDown(r)
		}
	}
	c.client.WriteInTurn(writes, func() { done(true) })
}

func (c deployments) rolloutOf(d *appsv1.Deployment) rollout {
	r := rollout{Deployment: d, all: c.API.ReplicaSets.OwnedBy(d.UID)}
	sort.Sort(controller.ReplicaSetsByCreationTimestamp(r.all))
	if i := slices.IndexFunc(r.all, func(rs *appsv1.ReplicaSet) bool { return rs.UID == c.current[d] }); i >= 0 {
		r.current = r.all[i]
	} else if found := deploymentutil.FindNewReplicaSet(d, r.all); found != nil {
		r.current = found
		c.current[d] = found.UID
	}
	r.old = slices.DeleteFunc(slices.Clone(r.all), func(rs *appsv1.ReplicaSet) bool { return rs == r.current || *rs.Spec.Replicas == 0 })
	return r
}

// stillRunning reports whether a Recreate rollout must wait for old pods.
func (c deployments) stillRunning(all []*appsv1.ReplicaSet, current *appsv1.ReplicaSet) bool {
	return slices.ContainsFunc(all, func(rs *appsv1.ReplicaSet) bool {
		return rs != current && (*rs.Spec.Replicas > 0 ||
			slices.ContainsFunc(c.API.Pods.OwnedBy(rs.UID), func(pod *v1.Pod) bool { return !podutil.IsPodTerminal(pod) }))
	})
}

// scaleUp creates or resizes the current ReplicaSet, within maxSurge.
func (c deployments) scaleUp(r rollout) []func() {
	current := r.current
	if current == nil {
		current = newReplicaSet(r.Deployment)
	}
	replicas, err := deploymentutil.NewRSNewReplicas(r.Deployment, r.all, current)
	c.Engine.Fail(err)
	replicas = min(replicas, r.mostNew)
	switch {
	case r.current == nil:
		current.Spec.Replicas = &replicas
		return []func(){func() {
			if c.API.Deployments.Current(r.Deployment) != nil {
				c.Engine.Fail(c.API.Apply(current))
			}
		}}
	case replicas != *current.Spec.Replicas:
		return []func(){c.scale(current, replicas)}
	default:
		return nil
	}
}

// scaleDown shrinks the old ReplicaSets within maxUnavailable: first by their
// pods that are not available, then by those that are.
func (c deployments) scaleDown(r rollout) []func() {
	minAvailable := *r.Spec.Replicas - deploymentutil.MaxUnavailable(*r.Deployment)
	notYetAvailable := *r.current.Spec.Replicas - r.current.Status.AvailableReplicas
	unhealthyBudget := deploymentutil.GetReplicaCountForReplicaSets(r.all) - minAvailable - notYetAvailable
	healthyBudget := deploymentutil.GetAvailableReplicaCountForReplicaSets(r.all) - minAvailable
	spare := deploymentutil.GetReplicaCountForReplicaSets(r.old) - r.leastOld
	if unhealthyBudget <= 0 {
		return nil
	}
	var writes []func()
	for _, rs := range r.old {
		unhealthy := max(min(*rs.Spec.Replicas-rs.Status.AvailableReplicas, unhealthyBudget, spare), 0)
		healthy := max(min(*rs.Spec.Replicas-unhealthy, healthyBudget, spare-unhealthy), 0)
		unhealthyBudget -= unhealthy
		healthyBudget -= healthy
		spare -= unhealthy + healthy
		if unhealthy+healthy > 0 {
			writes = append(writes, c.scale(rs, *rs.Spec.Replicas-unhealthy-healthy))
		}
	}
	return writes
}

func (c deployments) scale(rs *appsv1.ReplicaSet, replicas int32) func() {
	return func() { c.API.UpdateReplicaSet(rs, func(rs *appsv1.ReplicaSet) { rs.Spec.Replicas = &replicas }) }
}

func newReplicaSet(d *appsv1.Deployment) *appsv1.ReplicaSet {
	template := d.Spec.Template.DeepCopy()
	hash := controller.ComputeHash(template, nil)
	template.Labels = labelsutil.CloneAndAddLabel(template.Labels, appsv1.DefaultDeploymentUniqueLabelKey, hash)
	return &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:       d.Namespace,
			Name:            d.Name + "-" + hash,
			Labels:          template.Labels,
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(d, appsv1.SchemeGroupVersion.WithKind("Deployment"))},
		},
		Spec: appsv1.ReplicaSetSpec{
			Replicas:        new(int32),
			MinReadySeconds: d.Spec.MinReadySeconds,
			Template:        *template,
			Selector:        labelsutil.CloneSelectorAndAddLabel(d.Spec.Selector, appsv1.DefaultDeploymentUniqueLabelKey, hash),
		},
	}
}
