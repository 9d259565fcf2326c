package diagnose

// The checks of what is in the cluster already.

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	v1helper "k8s.io/kubernetes/pkg/apis/core/v1/helper"
	daemonutil "k8s.io/kubernetes/pkg/controller/daemon/util"
	kubetypes "k8s.io/kubernetes/pkg/kubelet/types"

	"github.com/preadmit/preadmit/internal/causes"
	"github.com/preadmit/preadmit/pkg/admission"
	"github.com/preadmit/preadmit/simulator/source/inventory"
)

// checkRestart admits the node's pods again as a restarted kubelet would: static pods, then the oldest.
func (c *checker) checkRestart(node *v1.Node, namespace string) {
	pods := slices.SortedStableFunc(slices.Values(c.podsOn[node.Name]), func(a, b *v1.Pod) int {
		return cmp.Or(compareBool(kubetypes.IsMirrorPod(b), kubetypes.IsMirrorPod(a)), a.CreationTimestamp.Compare(b.CreationTimestamp.Time))
	})
	kubelet := c.kubelets.Kubelet(node)
	books := c.kubelets.Books(node)
	for _, pod := range pods {
		cost := admission.NewPod(pod)
		rejection := cmp.Or(kubelet.Check(admission.NeedsOf(pod)), missingDevice(pod, node), books.Admit(cost, nil))
		if rejection == nil || kubetypes.IsMirrorPod(pod) || pod.DeletionTimestamp != nil {
			books.AddBound(cost)
			continue
		}
		w := Warning{
			Check:   WouldNotSurviveRestart,
			Object:  "Pod/" + nameOf(pod),
			Reason:  rejection.Reason,
			Message: inWords(rejection),
			Remedy:  "Mend that first, or drain the node before its kubelet restarts.",
		}
		if rejection.Resource != "" && kubetypes.IsCriticalPod(pod) {
			w.Message = "it is critical, so the kubelet would kill another pod for it: " + w.Message
		} else if rejection.Resource != "" && cost.HasOverhead() {
			w.Message += ", now that overhead counts twice"
		}
		if cmp.Or(namespace, pod.Namespace) == pod.Namespace {
			c.warn(w, node.Name)
		}
	}
}

// missingDevice is for a device whose plugin has gone, which the device manager meets before any count.
func missingDevice(pod *v1.Pod, node *v1.Node) *admission.Rejection {
	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		wanted := requests[name]
		offered := node.Status.Allocatable[name]
		if v1helper.IsExtendedResourceName(name) && !wanted.IsZero() && offered.IsZero() && pod.Status.ExtendedResourceClaimStatus == nil {
			return admission.ParseRejection("UnexpectedAdmissionError", fmt.Sprintf("the node no longer offers any %s", name))
		}
	}
	return nil
}

func (c *checker) checkDaemonSets(cluster *inventory.Inventory, namespace string) {
	covered := map[string]bool{}
	for _, set := range inventory.All[*appsv1.DaemonSet](cluster) {
		covered[nameOf(set)] = true
		if cmp.Or(namespace, set.Namespace) != set.Namespace {
			continue
		}
		w := c.resolve(set, "")
		for _, node := range c.sorted {
			there := slices.ContainsFunc(c.podsOn[node.Name], func(pod *v1.Pod) bool { return isPodOf(pod, set.Namespace, set.Name) })
			if w != nil && !there && schedulerAllows(w.pod, w.needs, node) {
				c.checkDaemonRoom(w, node)
			}
		}
	}
	// A dump of pods and nodes alone still shows those that wait.
	for _, pod := range c.podsOn[""] {
		target, _ := daemonutil.GetTargetNodeName(pod) // without one it matches no node
		if node := c.nodes[target]; node != nil && isDaemon(pod) && cmp.Or(namespace, pod.Namespace) == pod.Namespace {
			if set := pod.Namespace + "/" + metav1.GetControllerOfNoCopy(pod).Name; !covered[set] {
				c.checkDaemonRoom(&workload{name: "DaemonSet/" + set, pod: pod, cost: admission.NewPod(pod)}, node)
			}
		}
	}
}

func (c *checker) checkDaemonRoom(w *workload, node *v1.Node) {
	books := c.booksOf(node, nil)
	if full := books.Admit(w.cost, nil); full != nil && !admission.IsVirtual(node) {
		c.warnNoDaemonRoom(w, node, full)
	}
}

func (c *checker) warnNoDaemonRoom(w *workload, node *v1.Node, full *admission.Rejection) {
	remedy := "Move a pod off the node, or give the DaemonSet a priority with which it can preempt one."
	if kubetypes.IsCriticalPod(w.pod) {
		remedy = "It is critical, and will preempt a pod there. Move one off first if that matters."
	}
	c.warn(Warning{
		Check:   DaemonSetHasNoRoom,
		Object:  w.name,
		Reason:  full.Reason,
		Message: inWords(full),
		Remedy:  remedy,
	}, node.Name)
}

// checkLoops reports the workloads that have lost pods to rejections again and again.
func (c *checker) checkLoops(cluster *inventory.Inventory, namespace string) {
	others := 0
	for _, g := range Explain(cluster, nil, namespace).Groups {
		if kind, name, _ := strings.Cut(g.Owner, "/"); g.Stop != "" || g.isLoop() && g.Pods >= loopSize {
			remedy := "preadmit explain says why."
			if g.Stop != "" {
				remedy += " To stop the loop now: " + g.Stop
			}
			c.Findings = append(c.Findings, Warning{
				Check:     RejectionLoop,
				Object:    cmp.Or(kind, "Pod") + "/" + g.Namespace + "/" + name,
				Nodes:     g.nodes,
				Reason:    g.Reason,
				Certainty: Known,
				Message:   fmt.Sprintf("kubelets have rejected %s with %s", plural(g.Pods, "pod"), g.Reason),
				Remedy:    remedy,
			})
		} else if g.admission || g.cause == causes.Readmission {
			others += g.Pods
		}
	}
	if others > 0 {
		c.Notes = append(c.Notes, fmt.Sprintf("kubelets have rejected %s outside any loop; preadmit explain says why", plural(others, "pod")))
	}
}
