package release_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/preadmit/preadmit/pkg/admission"
	"github.com/preadmit/preadmit/simulator/internal/release"
)

// neighbour is one pod as the API shows it, and as its kubelet will come to count it.
type neighbour struct{ inAPI, inKubelet *v1.Pod }

type generator struct {
	*rand.Rand
	minor release.Minor
}

func (g generator) amounts() v1.ResourceList {
	list := v1.ResourceList{}
	for _, name := range []v1.ResourceName{v1.ResourceCPU, v1.ResourceMemory} {
		if g.IntN(4) > 0 {
			list[name] = *resource.NewQuantity(1+g.Int64N(5), resource.DecimalSI)
		}
	}
	return list
}

func (g generator) pod() *v1.Pod {
	pod := &v1.Pod{}
	for i := range 1 + g.IntN(3) {
		pod.Spec.Containers = append(pod.Spec.Containers, v1.Container{Name: fmt.Sprint("main-", i), Resources: v1.ResourceRequirements{Requests: g.amounts()}})
	}
	for i := range g.IntN(3) {
		container := v1.Container{Name: fmt.Sprint("init-", i), Resources: v1.ResourceRequirements{Requests: g.amounts()}}
		if g.IntN(2) == 0 {
			container.RestartPolicy = new(v1.ContainerRestartPolicyAlways)
		}
		pod.Spec.InitContainers = append(pod.Spec.InitContainers, container)
	}
	if g.IntN(3) == 0 {
		pod.Spec.Resources = &v1.ResourceRequirements{Requests: g.amounts()}
	}
	if g.IntN(2) == 0 {
		pod.Spec.Overhead = g.amounts()
	}
	return pod
}

// resized changes every size, so that some grow while others shrink.
func (g generator) resized(pod *v1.Pod) *v1.Pod {
	pod = pod.DeepCopy()
	var lists []v1.ResourceList
	for _, containers := range [][]v1.Container{pod.Spec.Containers, pod.Spec.InitContainers} {
		for _, container := range containers {
			lists = append(lists, container.Resources.Requests)
		}
	}
	if pod.Spec.Resources != nil && g.minor >= 36 {
		lists = append(lists, pod.Spec.Resources.Requests)
	}
	for _, list := range lists {
		for _, name := range []v1.ResourceName{v1.ResourceCPU, v1.ResourceMemory} {
			if _, set := list[name]; set {
				list[name] = *resource.NewQuantity(1+g.Int64N(5), resource.DecimalSI)
			}
		}
	}
	return pod
}

// reported returns the allocated pod with the status that a kubelet of this release writes.
func (g generator) reported(allocated, actuated *v1.Pod) *v1.Pod {
	statuses := func(allocated, actuated []v1.Container) (statuses []v1.ContainerStatus) {
		for i, c := range allocated {
			statuses = append(statuses, v1.ContainerStatus{Name: c.Name, AllocatedResources: c.Resources.Requests, Resources: &actuated[i].Resources})
		}
		return statuses
	}
	pod := allocated.DeepCopy()
	pod.Status.ContainerStatuses = statuses(allocated.Spec.Containers, actuated.Spec.Containers)
	pod.Status.InitContainerStatuses = statuses(allocated.Spec.InitContainers, actuated.Spec.InitContainers)
	if g.minor >= 36 {
		pod.Status.AllocatedResources = resourcehelper.PodRequests(allocated, resourcehelper.PodResourcesOptions{})
		pod.Status.Resources = &v1.ResourceRequirements{Requests: resourcehelper.PodRequests(actuated, resourcehelper.PodResourcesOptions{})}
	}
	return pod
}

func (g generator) neighbour() neighbour {
	pod := g.pod()
	running := g.reported(pod, pod)
	switch g.IntN(4) {
	case 0:
		return neighbour{pod, running}
	case 1:
		return neighbour{running, running}
	case 2:
		resizing := g.reported(g.resized(pod), pod)
		return neighbour{resizing, resizing}
	default:
		// The kubelet counts the spec that it granted, not the one asked for.
		running.Status.Conditions = []v1.PodCondition{{Type: v1.PodResizePending, Status: v1.ConditionTrue, Reason: v1.PodReasonInfeasible}}
		refused := g.resized(pod)
		refused.Status = running.Status
		return neighbour{refused, running}
	}
}

// askRelease uses the options that the release's kubelet has with its default feature gates.
func askRelease(t *testing.T, program string, minor release.Minor, pods []*v1.Pod) (costs []v1.ResourceList) {
	t.Helper()
	request, err := json.Marshal(struct {
		Options resourcehelper.PodResourcesOptions
		Pods    []*v1.Pod
	}{resourcehelper.PodResourcesOptions{UseStatusResources: true, InPlacePodLevelResourcesVerticalScalingEnabled: minor >= 36}, pods})
	if err != nil {
		t.Fatal(err)
	}
	command := exec.CommandContext(t.Context(), program)
	command.Stdin = bytes.NewReader(request)
	command.Stderr = os.Stderr
	output, err := command.Output()
	if err == nil {
		err = json.Unmarshal(output, &costs)
	}
	if err != nil || len(costs) != len(pods) {
		t.Fatalf("%s gave %d costs: %v", program, len(costs), err)
	}
	return costs
}

func TestThePluginAndTheSimulatorCountAsEachReleaseDoes(t *testing.T) {
	folder := os.Getenv("PREADMIT_RELEASES")
	if folder == "" {
		t.Skip("PREADMIT_RELEASES does not name the programs of make test-releases")
	}
	for minor := release.Minor(34); minor <= 38; minor++ {
		g := generator{rand.New(rand.NewPCG(uint64(minor), 0)), minor}
		node := &v1.Node{}
		node.Status.NodeInfo.KubeletVersion = fmt.Sprintf("v1.%d.1", minor)
		var inAPI, inKubelet []*v1.Pod
		for range 3000 {
			n := g.neighbour()
			inAPI = append(inAPI, n.inAPI)
			inKubelet = append(inKubelet, n.inKubelet)
		}
		books := admission.NewNode(node, admission.CountsOverheadTwice(node.Status.NodeInfo.KubeletVersion))
		for i, cost := range askRelease(t, filepath.Join(folder, fmt.Sprint("1.", minor)), minor, inKubelet) {
			simulated := resourcehelper.PodRequests(minor.Restate(inKubelet[i]), resourcehelper.PodResourcesOptions{
				UseStatusResources: true, InPlacePodLevelResourcesVerticalScalingEnabled: true,
			})
			ours := admission.NewPod(inAPI[i])
			want := [2]int64{cost.Cpu().MilliValue(), cost.Memory().Value()}
			plugin := [2]int64{books.Cost(ours, v1.ResourceCPU), books.Cost(ours, v1.ResourceMemory)}
			if simulator := [2]int64{simulated.Cpu().MilliValue(), simulated.Memory().Value()}; plugin != want || simulator != want {
				text, _ := json.Marshal(inAPI[i]) // it is only for the message
				t.Fatalf("1.%d counts %v, the plugin %v and the simulator %v for %s", minor, want, plugin, simulator, text)
			}
		}
	}
}
