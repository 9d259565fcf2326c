package admission_test

import (
	"fmt"

	v1 "k8s.io/api/core/v1"
	st "k8s.io/kubernetes/pkg/scheduler/testing"

	"github.com/preadmit/preadmit/pkg/admission"
)

func ExampleNode_Admit() {
	books := admission.NewNode(st.MakeNode().Name("n").Capacity(map[v1.ResourceName]string{"cpu": "2", "pods": "110"}).Obj(), false)
	books.AddBound(admission.NewPod(st.MakePod().Namespace("default").Name("first").UID("first").Req(map[v1.ResourceName]string{"cpu": "1500m"}).Obj()))

	rejection := books.Admit(admission.NewPod(st.MakePod().Namespace("default").Name("second").UID("second").Req(map[v1.ResourceName]string{"cpu": "1"}).Obj()), nil)
	fmt.Println(rejection.Reason)
	fmt.Println(rejection.Message())
	// Output:
	// OutOfcpu
	// Node didn't have enough resource: cpu, requested: 1000, used: 1500, capacity: 2000
}
