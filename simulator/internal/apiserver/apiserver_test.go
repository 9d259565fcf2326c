package apiserver_test

import (
	"errors"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	st "k8s.io/kubernetes/pkg/scheduler/testing"

	"github.com/preadmit/preadmit/simulator/internal/apiserver"
	"github.com/preadmit/preadmit/simulator/internal/engine"
)

func TestAPodIsAdmittedAndBoundOnlyOnce(t *testing.T) {
	api := apiserver.New(engine.New(1))
	pod := st.MakePod().Namespace("default").Name("p").Container("c").Obj()
	defaults := v1.LimitRangeItem{Type: v1.LimitTypeContainer, DefaultRequest: v1.ResourceList{v1.ResourceCPU: resource.MustParse("300m")}}
	limits := &v1.LimitRange{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "l"}, Spec: v1.LimitRangeSpec{Limits: []v1.LimitRangeItem{defaults}}}
	if err := errors.Join(api.Apply(limits), api.CreatePod(pod)); err != nil {
		t.Fatal(err)
	}
	key := engine.KeyOf(pod)
	stored := api.Pods.Get(key)
	if cpu := stored.Spec.Containers[0].Resources.Requests.Cpu(); cpu.MilliValue() != 300 {
		t.Errorf("the LimitRange gave it %v", cpu)
	}
	if api.Bind(key, "another", "a") == nil || api.Bind(key, stored.UID, "a") != nil || api.Bind(key, stored.UID, "b") == nil || len(api.PodsOn("a")) != 1 {
		t.Errorf("it is on %q", api.Pods.Get(key).Spec.NodeName)
	}
}
