package podtemplate_test

import (
	"fmt"
	"log"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/preadmit/preadmit/pkg/podtemplate"
)

func ExampleResolver_Resolve() {
	factory := informers.NewSharedInformerFactory(fake.NewClientset(), 0)
	resolver := podtemplate.Resolver{
		LimitRanges:     factory.Core().V1().LimitRanges().Lister(),
		PriorityClasses: factory.Scheduling().V1().PriorityClasses().Lister(),
		RuntimeClasses:  factory.Node().V1().RuntimeClasses().Lister(),
	}
	onlyALimit := v1.ResourceRequirements{Limits: v1.ResourceList{v1.ResourceCPU: resource.MustParse("200m")}}
	pod, err := resolver.Resolve("default", &v1.PodTemplateSpec{Spec: v1.PodSpec{Containers: []v1.Container{{Name: "agent", Resources: onlyALimit}}}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("requests", pod.Spec.Containers[0].Resources.Requests.Cpu())
	// Output: requests 200m
}
