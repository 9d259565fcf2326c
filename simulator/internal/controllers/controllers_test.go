package controllers_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/preadmit/preadmit/simulator/internal/apiserver"
	"github.com/preadmit/preadmit/simulator/internal/controllers"
	"github.com/preadmit/preadmit/simulator/internal/engine"
	"github.com/preadmit/preadmit/simulator/trace"
)

// withObjects returns an engine, and an API server that holds the objects.
func withObjects(t *testing.T, documents ...string) (*engine.Engine, *apiserver.Server) {
	t.Helper()
	var objects trace.Trace
	e := engine.New(1)
	api := apiserver.New(e)
	err := objects.Read("test", strings.NewReader(strings.Join(documents, "\n---\n")))
	for _, object := range objects.Objects {
		err = errors.Join(err, api.Apply(object))
	}
	if err != nil {
		t.Fatal(err)
	}
	return e, api
}

func runFor(t *testing.T, e *engine.Engine, until time.Duration) {
	t.Helper()
	if _, err := e.Run(t.Context(), until); err != nil {
		t.Fatal(err)
	}
}

const template = "selector: {matchLabels: {app: a}}, template: {metadata: {labels: {app: a}}, spec: {nodeSelector: {pool: a}, containers: [{name: c, image: c}]}}"

func TestEachControllerMakesItsPodsAndReplacesAFailedOne(t *testing.T) {
	for kind, want := range map[string]int{"Deployment": 3, "ReplicaSet": 3, "StatefulSet": 1, "DaemonSet": 1} {
		e, api := withObjects(t,
			"{apiVersion: v1, kind: Node, metadata: {name: chosen, labels: {pool: a}}, status: {allocatable: {cpu: 2, memory: 1Gi}}}",
			"{apiVersion: v1, kind: Node, metadata: {name: other}, status: {allocatable: {cpu: 2, memory: 1Gi}}}",
			fmt.Sprintf("{apiVersion: apps/v1, kind: %s, metadata: {name: a}, spec: {replicas: 3, %s}}", kind, template))
		controllers.StartWorkloads(controllers.Config{Engine: e, API: api, Timing: trace.Timing{}.WithDefaults(), Witness: noNotes{t: t}})
		runFor(t, e, time.Minute)
		if len(api.Pods.List()) != want {
			t.Fatalf("a %s made %d pods, want %d", kind, len(api.Pods.List()), want)
		}
		failed := api.Pods.List()[0]
		api.UpdatePodStatus(failed, func(status *v1.PodStatus) { status.Phase = v1.PodFailed })
		runFor(t, e, 2*time.Minute)
		if live := slices.DeleteFunc(api.Pods.List(), func(pod *v1.Pod) bool { return pod.UID == failed.UID }); len(live) != want {
			t.Errorf("after a failure, a %s has %d live pods, want %d", kind, len(live), want)
		}
	}
}

// noNotes fails the test if a controller has anything to report.
type noNotes struct {
	controllers.Witness
	t *testing.T
}

func (w noNotes) Note(text string) { w.t.Fatal(text) }
