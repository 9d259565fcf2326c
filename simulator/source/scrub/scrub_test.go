package scrub_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	st "k8s.io/kubernetes/pkg/scheduler/testing"

	"github.com/preadmit/preadmit/simulator/source/scrub"
)

func secretPod() *v1.Pod {
	pod := st.MakePod().Namespace("payroll").Name("payroll-0").Label("app", "payroll").Annotation("note", "hunter2").Req(map[v1.ResourceName]string{"cpu": "250m"}).Obj()
	c := &pod.Spec.Containers[0]
	c.Env = []v1.EnvVar{{Name: "PASSWORD", Value: "hunter2"}}
	c.Args = []string{"hunter2"}
	pod.Kind = "Pod"
	pod.Spec.Volumes = []v1.Volume{{Name: "v", VolumeSource: v1.VolumeSource{Secret: &v1.SecretVolumeSource{SecretName: "hunter2"}}}}
	pod.Status.Message = "Pod was rejected: Node didn't have enough resource: cpu, requested: 250, used: 7800, capacity: 7910"
	return pod
}

func TestOnlyWhatBearsOnPlacementIsKept(t *testing.T) {
	text, err := json.Marshal(scrub.Object(secretPod()))
	if err != nil || strings.Contains(string(text), "hunter2") || !strings.Contains(string(text), `"cpu":"250m"`) {
		t.Errorf("%s: %v", text, err)
	}
	if kept := scrub.Object(&v1.Secret{}); kept != nil {
		t.Errorf("kept %v", kept)
	}
}

func TestAnonymizingKeepsNumbersAndWhatMatchesWhat(t *testing.T) {
	text, err := json.Marshal(scrub.Object(secretPod()))
	if err == nil {
		text, err = new(scrub.Anonymizer).JSON(text)
	}
	var pod v1.Pod
	if err = errors.Join(err, json.Unmarshal(text, &pod)); err != nil {
		t.Fatal(err)
	}
	if strings.Contains(string(text), "payroll") || pod.Name != pod.Namespace+"-0" || pod.Status.Message != secretPod().Status.Message {
		t.Errorf("got %s", text)
	}
}

func TestANodeKeepsOnlyThoseOfOurAnnotationsThatATraceKnows(t *testing.T) {
	node := st.MakeNode().Name("n").Annotation("preadmit.io/cpus", "2x8x2").Annotation("preadmit.io/from-another-version", "gate").Obj()
	if kept := scrub.Object(node).GetAnnotations(); len(kept) != 1 || kept["preadmit.io/cpus"] == "" {
		t.Errorf("kept %v", kept)
	}
}
