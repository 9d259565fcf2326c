package podtemplate_test

import (
	"errors"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	resourcehelper "k8s.io/component-helpers/resource"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"sigs.k8s.io/yaml"

	"github.com/preadmit/preadmit/pkg/podtemplate"
)

func resolve(t *testing.T, namespace, spec string) (*v1.Pod, error) {
	t.Helper()
	cpu := func(amount string) v1.ResourceList {
		return v1.ResourceList{v1.ResourceCPU: resource.MustParse(amount)}
	}
	factory := informers.NewSharedInformerFactory(fake.NewClientset(), 0)
	limits := factory.Core().V1().LimitRanges()
	priorities := factory.Scheduling().V1().PriorityClasses()
	runtimes := factory.Node().V1().RuntimeClasses()
	var template v1.PodTemplateSpec
	if err := errors.Join(
		yaml.UnmarshalStrict([]byte(spec), &template.Spec),
		limits.Informer().GetStore().Add(&v1.LimitRange{
			ObjectMeta: metav1.ObjectMeta{Namespace: "limited", Name: "defaults"},
			Spec:       v1.LimitRangeSpec{Limits: []v1.LimitRangeItem{{Type: v1.LimitTypeContainer, DefaultRequest: cpu("300m")}}},
		}),
		priorities.Informer().GetStore().Add(&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "usual"}, Value: 7, GlobalDefault: true}),
		priorities.Informer().GetStore().Add(&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "high"}, Value: 1000}),
		runtimes.Informer().GetStore().Add(&nodev1.RuntimeClass{
			ObjectMeta: metav1.ObjectMeta{Name: "sandboxed"},
			Overhead:   &nodev1.Overhead{PodFixed: cpu("250m")},
			Scheduling: &nodev1.Scheduling{NodeSelector: map[string]string{"sandbox": "yes"}},
		}),
	); err != nil {
		t.Fatal(err)
	}
	resolver := podtemplate.Resolver{LimitRanges: limits.Lister(), PriorityClasses: priorities.Lister(), RuntimeClasses: runtimes.Lister()}
	return resolver.Resolve(namespace, &template)
}

func TestResolve(t *testing.T) {
	type outcome struct {
		milliCPU int64
		priority int32
		sandbox  string
	}
	tests := []struct {
		name, namespace, spec string
		want                  outcome
	}{
		{"a limit becomes the request", "default", "containers: [{resources: {limits: {cpu: 200m}}}]", outcome{milliCPU: 200, priority: 7, sandbox: ""}},
		{"so does a pod-level limit", "default", "{resources: {limits: {cpu: 400m}}, containers: [{}]}", outcome{milliCPU: 400, priority: 7, sandbox: ""}},
		{"a LimitRange fills each container", "limited", "containers: [{}, {resources: {requests: {cpu: 10m}}}]", outcome{milliCPU: 310, priority: 7, sandbox: ""}},
		{"but not in another namespace", "default", "containers: [{}]", outcome{milliCPU: 0, priority: 7, sandbox: ""}},
		{"a named priority class", "default", "{priorityClassName: high, containers: [{}]}", outcome{milliCPU: 0, priority: 1000, sandbox: ""}},
		{"a runtime class adds overhead and a selector", "default", "{runtimeClassName: sandboxed, containers: [{}]}", outcome{milliCPU: 250, priority: 7, sandbox: "yes"}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			pod, err := resolve(t, test.namespace, test.spec)
			if err != nil {
				t.Fatal(err)
			}
			requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
			if got := (outcome{milliCPU: requests.Cpu().MilliValue(), priority: corev1helpers.PodPriority(pod), sandbox: pod.Spec.NodeSelector["sandbox"]}); got != test.want {
				t.Errorf("got %+v, want %+v", got, test.want)
			}
		})
	}
}

func TestResolveFailsForAClassThatDoesNotExist(t *testing.T) {
	for _, spec := range []string{"priorityClassName: missing", "runtimeClassName: missing"} {
		if _, err := resolve(t, "default", spec); err == nil || !strings.Contains(err.Error(), `"missing" not found`) {
			t.Errorf("%s: got %v", spec, err)
		}
	}
}
