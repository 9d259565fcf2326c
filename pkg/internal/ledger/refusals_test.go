package ledger

// Each of these pods would run, so a refusal would be our own fault.

import (
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	st "k8s.io/kubernetes/pkg/scheduler/testing"

	"github.com/preadmit/preadmit/pkg/internal/ledger/claims"
)

func TestARejectionFromBeforeTheStartClosesNoNodeThatHasEmptiedSince(t *testing.T) {
	for reason, message := range map[string]string{
		"OutOfcpu":     outOfCPU(300, 900),
		"NodePorts":    "Predicate NodePorts failed",
		"NodeShutdown": "Pod was rejected as the node is shutting down.",
	} {
		w := poolOf(t, "a")
		failure := w.failure(makePod("dead", 300).HostPort(80), "a", reason, message)
		failure.At = w.now.Add(-time.Second)
		failure.Past = true
		w.Fail(failure, w.now)
		w.expect(makePod("next", 1000).HostPort(80), "a", admitted)
	}
}

func TestAPodThatWasBoundBeforeTheStartRevealsNoHiddenPod(t *testing.T) {
	w := poolOf(t, "a")
	doomed := makePod("doomed", 300)
	w.SetPod(on(doomed, "a").Obj(), w.now.Add(-time.Second))
	failure := w.failure(doomed, "a", "OutOfcpu", outOfCPU(300, 900))
	failure.WatchedSince = w.now
	w.LosePod("doomed", w.now)
	w.Fail(failure, w.now)
	w.expect(makePod("next", 1000), "a", admitted)
}

func TestALabelEndsTheWaitForAHiddenPod(t *testing.T) {
	w := withHiddenPod(t, false)
	w.expect(makePod("next", 700), "a", claims.Unseen)
	w.pass(time.Second)
	w.join(makeNode("a").Label(poolKey, "pool").Label("mended", "true"))
	w.expect(makePod("next", 700), "a", admitted)
}

func TestADeviceClassIsLeftToItsClaim(t *testing.T) {
	w := contestedNode(t)
	w.expect(makePod("trainer", 100).Req(map[v1.ResourceName]string{"deviceclass.resource.kubernetes.io/gpu.example.com": "1"}), "n", admitted)
}

func TestWeHaveNoOpinionOfAVirtualNode(t *testing.T) {
	versioned := func(version string) *st.NodeWrapper {
		node := makeNode("n")
		node.Status.NodeInfo.KubeletVersion = version
		return node
	}
	for name, node := range map[string]*st.NodeWrapper{
		"ACI":             versioned("v1.25.0-vk-azure-aci-1.6.2"),
		"virtual kubelet": makeNode("n").Label("type", "virtual-kubelet"),
		"KWOK":            makeNode("n").Annotation("kwok.x-k8s.io/node", "fake"),
		"Fargate":         makeNode("n").Label("eks.amazonaws.com/compute-type", "fargate"),
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "")
			w.daemonSet("agent", makePod("", 200))
			w.join(node)
			web := makePod("web", 1000)
			web.Spec.OS = &v1.PodOS{Name: v1.Windows}
			w.expect(web, "n", admitted)
			if heldBack, _ := w.HeldBack(w.now); heldBack > 0 {
				t.Errorf("%dm is held back", heldBack)
			}
		})
	}
}

func TestAKubeletThatHasTakenOverFromKWOKIsJudged(t *testing.T) {
	w := newWorld(t, "")
	node := makeNode("n").Annotation("kwok.x-k8s.io/node", "fake")
	node.Status.NodeInfo.ContainerRuntimeVersion = "containerd://2.1.0"
	w.longUp(node)
	w.expect(makePod("web", 1001), "n", claims.Occupied)
}

func TestAKubeletOf136ThatDeclaresNoFeatureChecksNone(t *testing.T) {
	restarter := makePod("restarter", 100)
	restarter.Spec.Containers[0].RestartPolicy = new(v1.ContainerRestartPolicyNever)
	restarter.Spec.Containers[0].RestartPolicyRules = []v1.ContainerRestartRule{{Action: v1.ContainerRestartRuleActionRestartAllContainers}}
	for version, want := range map[string]claims.Cause{"v1.36.2": admitted, "v1.37.0": claims.Unsupported} {
		w := newWorld(t, "")
		node := makeNode("n")
		node.Status.NodeInfo.KubeletVersion = version
		w.longUp(node)
		w.expect(restarter, "n", want)
	}
}
