package gate_test

import (
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	st "k8s.io/kubernetes/pkg/scheduler/testing"

	"github.com/preadmit/preadmit/internal/marks"
	"github.com/preadmit/preadmit/pkg/apis/config"
	"github.com/preadmit/preadmit/pkg/gate"
)

// sandboxed seems to cost 1 CPU more than it asks for, and costs 2 more once it runs.
func sandboxed(name, cpu string) *st.PodWrapper {
	return makePod(name, cpu).Overhead(v1.ResourceList{v1.ResourceCPU: resource.MustParse("1")})
}

func (w *world) onlyJob(role string) batchv1.Job {
	w.Helper()
	jobs := w.jobs()
	if len(jobs) != 1 || jobs[0].Labels[marks.StandInLabel] != role {
		w.Fatalf("want one %s, and got %d Jobs: %v", role, len(jobs), jobs)
	}
	spec := jobs[0].Spec
	if *spec.ActiveDeadlineSeconds > int64(time.Hour.Seconds()) || *spec.TTLSecondsAfterFinished != 0 {
		w.Errorf("the Job would outlast a crash: %+v", spec)
	}
	return jobs[0]
}

func (w *world) expectNoJob() {
	w.Helper()
	if jobs := w.jobs(); len(jobs) > 0 {
		w.Fatalf("there is the Job %s", jobs[0].Name)
	}
}

func TestAPodThatOnlySeemsToFitGetsAPlaceholderForAMinute(t *testing.T) {
	inWorld(t, gate.Options{}, func(w *world) {
		defer w.lead()()
		w.see(sandboxed("neighbour", "4").Node("n").Obj())
		w.see(makePod("web", "5").Obj())
		w.deny("web")
		w.pass(9 * time.Second)
		w.expectNoJob()
		w.pass(3 * time.Second)
		spec := w.onlyJob(marks.Placeholder).Spec.Template.Spec
		if cpu := spec.Containers[0].Resources.Requests.Cpu().MilliValue(); cpu != 5001 || spec.SchedulerName != marks.PlaceholderScheduler {
			w.Errorf("the placeholder asks %s for %dm", spec.SchedulerName, cpu)
		}
		w.expectEvent("RequestedNode")
		w.pass(time.Minute)
		w.expectNoJob()
	})
}

func TestAPodThatNoNewNodeWouldAdmitBuysNone(t *testing.T) {
	inWorld(t, gate.Options{}, func(w *world) {
		defer w.lead()()
		w.see(windowsPod("web").Obj())
		w.deny("web")
		w.pass(30 * time.Second)
		w.expectNoJob()
	})
}

func TestAKeepEndsWithItsNeedOrItsNodesDrain(t *testing.T) {
	for name, end := range map[string]func(*world){
		"its pod is gone":      func(w *world) { w.must(w.client.Tracker().Delete(podsResource, "ns", "small")) },
		"the node is cordoned": func(w *world) { w.see(makeNode("emptier").Unschedulable(true).Obj()) },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, gate.Options{}, func(w *world) {
				defer w.lead()()
				w.see(makeNode("emptier").Obj())
				w.see(sandboxed("large", "5").Node("n").Obj())
				w.see(makePod("small", "4").Node("emptier").Obj())
				w.pass(10 * time.Second)
				template := w.onlyJob(marks.Keep).Spec.Template
				if template.Spec.NodeName != "emptier" || template.Annotations[marks.DoNotDisrupt] != "true" || len(template.Spec.Containers[0].Resources.Requests) > 0 {
					w.Errorf("got %+v", template)
				}
				end(w)
				w.pass(10 * time.Second)
				w.expectNoJob()
			})
		})
	}
}

func TestOnlyAGateThatEnforcesDeletesJobsThatItDoesNotWant(t *testing.T) {
	for mode, want := range map[config.Mode]int{config.Enforce: 0, config.Audit: 1} {
		inWorld(t, gate.Options{Args: &config.KubeletAdmissionArgs{Mode: mode}}, func(w *world) {
			w.see(&batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: "ours", Name: "keep", Labels: map[string]string{marks.StandInLabel: marks.Keep}}})
			defer w.lead()()
			w.pass(time.Second)
			if got := len(w.jobs()); got != want {
				w.Errorf("in mode %s, %d Jobs are left", mode, got)
			}
		})
	}
}

func TestAKeepStaysOnANodeWhoseLastSpareSlotItHasTaken(t *testing.T) {
	inWorld(t, gate.Options{}, func(w *world) {
		defer w.lead()()
		w.see(makeNode("emptier").Capacity(map[v1.ResourceName]string{v1.ResourceCPU: "10", v1.ResourcePods: "4"}).Obj())
		w.see(sandboxed("large", "5").Node("n").Obj())
		w.see(makePod("small", "4").Node("emptier").Obj())
		w.pass(10 * time.Second)
		w.see(makePod("keep", "0").Label(marks.StandInLabel, marks.Keep).Node("emptier").Obj())
		w.pass(10 * time.Second)
		w.onlyJob(marks.Keep)
	})
}
