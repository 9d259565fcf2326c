package heap

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/preadmit/preadmit/simulator/trace"
)

func TestAWorkloadThatIsAppliedAgainTakesNoMoreMemory(t *testing.T) {
	deployment := func(name string, replicas int32) trace.Object {
		return &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: appsv1.DeploymentSpec{Replicas: &replicas}}
	}
	rollouts := &trace.Trace{
		Objects: []trace.Object{deployment("web", 100), deployment("api", 7)},
		Steps:   []trace.Step{{Apply: deployment("web", 300)}, {Apply: deployment("web", 200)}},
	}
	if pods := podsIn(rollouts); pods != 307 {
		t.Errorf("got %d pods", pods)
	}
}
