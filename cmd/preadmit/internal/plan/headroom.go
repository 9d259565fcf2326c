package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/preadmit/preadmit/cmd/preadmit/internal/whatif"
	"github.com/preadmit/preadmit/simulator"
	"github.com/preadmit/preadmit/simulator/trace"
)

// Headroom is how many more replicas fit once the rollout is over.
type Headroom struct {
	Policy simulator.Policy `json:"policy"`
	// Nodes is the size at which headroom was measured: the current nodes if they are enough, and otherwise the best plan's.
	Nodes  int    `json:"nodes"`
	Shapes []Room `json:"shapes"`
	// Together is how many more of every shape fit at once.
	Together Room `json:"together"`
}

// Room is a number of further replicas.
type Room struct {
	Workload  string `json:"workload,omitempty"`
	Replicas  int    `json:"replicas"`
	LimitedBy string `json:"limitedBy"`
}

// shapes returns the workloads to measure headroom for. By default they are the three largest of the workloads
// that change, or of all workloads if none changes.
func (p *planner) shapes() (shapes []trace.Object, _ error) {
	all := whatif.Workloads(p.base)
	for _, name := range p.Shapes {
		shape, err := whatif.Find(all, name)
		if err != nil {
			return nil, err
		}
		shapes = append(shapes, shape)
	}
	if len(shapes) > 0 {
		return shapes, nil
	}
	if len(p.Changes) > 0 {
		all = slices.DeleteFunc(all, func(w trace.Object) bool { return !p.changed.Has(whatif.Name(w)) })
	}
	slices.SortStableFunc(all, func(a, b trace.Object) int { return trace.ReplicasOf(b) - trace.ReplicasOf(a) })
	return all[:min(len(all), 3)], nil
}

func (j *judge) headroom(ctx context.Context, shapes []trace.Object, best Plan) (*Headroom, error) {
	h := &Headroom{Policy: j.policy}
	sizes := j.sizesNow()
	for i, pool := range best.Pools {
		sizes[i] = max(sizes[i], pool.Nodes)
		h.Nodes += sizes[i]
	}
	t := j.sized(sizes, false)
	t.RolloutAt = new(whatif.LastStep(t) + trace.Duration(time.Duration(best.RolloutSeconds)*time.Second+time.Minute))
	fewest := trace.MaxReplicas
	for _, shape := range shapes {
		var room Room
		for asked := 64; room.LimitedBy == "" && room.Replicas < trace.MaxReplicas; asked *= 4 {
			var err error
			room, err = j.fill(ctx, t, []trace.Object{shape}, min(asked, trace.MaxReplicas))
			if err != nil {
				return nil, err
			}
		}
		room.Workload = whatif.Name(shape)
		h.Shapes = append(h.Shapes, room)
		h.Together = Room{Replicas: room.Replicas, LimitedBy: room.LimitedBy}
		fewest = min(fewest, room.Replicas)
	}
	if len(shapes) == 1 {
		return h, nil
	}
	rooms := map[int]Room{}
	tooMany, err := search(1, fewest/len(shapes)+1, fewest+1, func(n int) (short bool, err error) {
		rooms[n], err = j.fill(ctx, t, shapes, n)
		return rooms[n].LimitedBy != "", err
	})
	h.Together = Room{Replicas: tooMany - 1, LimitedBy: rooms[tooMany].LimitedBy}
	return h, err
}

// fill replays with so many more replicas of each shape, and returns the room of the shape that placed fewest.
func (j *judge) fill(ctx context.Context, t *trace.Trace, shapes []trace.Object, asked int) (Room, error) {
	t = whatif.Clone(t)
	var names []string
	for i, shape := range shapes {
		more := moreOf(shape, i, asked)
		t.Steps = append(t.Steps, trace.Step{At: *t.RolloutAt, Apply: more})
		names = append(names, simulator.WorkloadName(more))
	}
	start := time.Duration(*t.RolloutAt)
	run, err := j.run(ctx, t, j.Seeds[0], start+patience+time.Duration(asked*len(shapes))*time.Second)
	room := Room{Replicas: asked, LimitedBy: rejectionSince(start.Seconds(), run)}
	for _, name := range names {
		var got simulator.Workload
		if i := slices.IndexFunc(run.Workloads, func(w simulator.Workload) bool { return w.Name == name }); i >= 0 {
			got = run.Workloads[i]
		}
		if got.Running < room.Replicas {
			room = Room{Replicas: got.Running, LimitedBy: cmp.Or(rejectionSince(start.Seconds(), run), got.LimitedBy, "pods that cannot be created")}
		}
	}
	return room, err
}

// moreOf returns a ReplicaSet of further pods of a shape. They have no priority class, because room that is
// gained by preemption is not headroom.
func moreOf(shape trace.Object, i, replicas int) *appsv1.ReplicaSet {
	pod := trace.SamplePod(shape)
	pod.Spec.PriorityClassName = ""
	pod.Spec.Priority = nil
	pod.Spec.PreemptionPolicy = nil
	pod.Spec.NodeName = ""
	delete(pod.Annotations, trace.AnnotationRunFor)
	delete(pod.Annotations, trace.AnnotationStandsFor)
	return &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: fmt.Sprint(shape.GetName(), "-more-", i)},
		Spec: appsv1.ReplicaSetSpec{
			Replicas: new(int32(replicas)),
			Selector: &metav1.LabelSelector{MatchLabels: pod.Labels},
			Template: v1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels, Annotations: pod.Annotations}, Spec: pod.Spec},
		},
	}
}
