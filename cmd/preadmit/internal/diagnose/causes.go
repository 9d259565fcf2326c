package diagnose

import (
	"slices"
	"strings"

	"github.com/preadmit/preadmit/internal/causes"
	"github.com/preadmit/preadmit/pkg/admission"
)

type advice struct {
	summary string
	// remedies follow that of the kubelet's rule, if the cause has one.
	remedies []string
}

const (
	useScheduler = "Schedule the workload with preadmit-scheduler, or install the gate."
	useGate      = "Install preadmit's gate, which every scheduler's bindings pass."
	leaveRoom    = "Leave room on each node: races happen only on nodes that are nearly full."
	oneScheduler = "If you run two schedulers, serve both names from one process, or give each its own nodes."
	learns       = "preadmit-scheduler learns this from the first rejection, and stops the loop."
)

var advices = map[causes.Cause]advice{
	causes.Race: {
		summary:  "The kubelet counted pods that the scheduler had not seen. The input does not show whose.",
		remedies: []string{useScheduler},
	},
	causes.Miscount: {
		summary:  "Nothing on the node was new, so the pod's scheduler added up the room differently from the kubelet.",
		remedies: []string{"Check that this scheduler counts sidecars, overhead and terminating pods, and rounds as the kubelet does.", useGate},
	},
	causes.KubeletBug: {
		summary:  "The kubelet counted a pod that had finished, or that it had just rejected.",
		remedies: []string{"Upgrade the kubelet, where a release has the fix.", leaveRoom},
	},
	causes.NodeShrank: {
		summary:  "The kubelet had less to give than its node's status had shown, as just after it starts or when its reservations change.",
		remedies: []string{"Compare the node's allocatable with the capacity in the message, and read the kubelet's log from its last start."},
	},
	causes.DiskFull: {
		summary:  "The kubelet could not write its own state, because its disk is full or read-only.",
		remedies: []string{"Free or repair the disk that holds /var/lib/kubelet, and cordon the node until then."},
	},
	causes.NodeShutdown: {
		summary:  "The pod was admitted, and was ended when its node shut down, as spot nodes do.",
		remedies: []string{"Nothing needs mending, since its controller replaces it. Delete the dead pod."},
	},
	causes.StaticPod: {
		summary:  "The kubelet counted a pod that the API did not show, such as a static pod without its mirror pod.",
		remedies: []string{"Look in the node's static pod folder, and in its kubelet's log for a mirror pod that could not be created.", "Reserve that room with the kubelet's systemReserved.", useScheduler},
	},
	causes.DaemonSetPod: {
		summary:  "The node's DaemonSet pods took their room while this pod was being bound.",
		remedies: []string{"Give new nodes a start-up taint, and remove it once their DaemonSet pods run.", "Ask for less, so that the last pod fits beside the system pods.", useScheduler},
	},
	causes.OtherScheduler: {summary: "Two schedulers gave away the same room.", remedies: []string{oneScheduler, useGate}},
	causes.NodeName: {
		summary:  "A pod was created with its nodeName, so no scheduler checked the room.",
		remedies: []string{"Use node affinity in place of nodeName, so that the pod waits.", "Install preadmit's gate with denyNodeName."},
	},
	causes.Overhead: {
		summary:  "This kubelet counts a pod's RuntimeClass overhead twice once it has a status, and the scheduler had counted it once.",
		remedies: []string{"Size pods so that they fit a node with their overhead counted twice.", "Turn off the feature gate InPlacePodLevelResourcesVerticalScaling on kubelets and schedulers.", useScheduler},
	},
	causes.Resize: {
		summary:  "Another pod grew in place while this one was being bound.",
		remedies: []string{leaveRoom, useGate},
	},
	causes.ForgottenPort: {
		summary:  "The scheduler forgot that a host port was taken when another pod that asked for it failed.",
		remedies: []string{"Restart the scheduler, and give the pods an anti-affinity to each other.", useScheduler},
	},
	causes.TooLarge: {
		summary:  "The pod asks for more than the whole node has, so it bypassed the scheduler or the node shrank.",
		remedies: []string{"Ask for less, or use node affinity in place of nodeName."},
	},
	causes.Readmission: {
		summary:  "The pod had been running. Its kubelet or its node restarted, and it did not pass when it was judged again.",
		remedies: []string{"Nothing needs mending if its replacement runs. To avoid it, drain a node before you restart it or change its labels or reservations.", "preadmit check lists the pods that would not survive a restart."},
	},
	causes.Pressure: {
		summary:  "The node was under pressure, which rejects all but critical pods whatever they tolerate.",
		remedies: []string{"If the pod tolerates the pressure taints, or every taint, remove that toleration.", useScheduler},
	},
	causes.Shutdown: {
		summary:  "The node was shutting down, and the pod tolerates the not-ready taint or came before it.",
		remedies: []string{useScheduler},
	},
	causes.Sysctl: {
		summary:  "The kubelet does not allow a sysctl that the pod sets, and no scheduler checks that.",
		remedies: []string{learns},
	},
	causes.OperatingSystem: {
		summary:  "The pod's spec.os or its kubernetes.io/os label is not the node's, and no scheduler checks that.",
		remedies: []string{useScheduler},
	},
	causes.Unsupported: {
		summary:  "The kubelet or its host lacks something that the pod needs.",
		remedies: []string{useScheduler},
	},
	causes.NodeChanged: {
		summary:  "The node's labels or taints, as its kubelet saw them, did not allow the pod. They had just changed, or the kubelet had restarted.",
		remedies: []string{useScheduler},
	},
	causes.HostPort: {summary: "Another pod on the node held one of its host ports.", remedies: []string{useScheduler}},
	causes.Device: {
		summary:  "The device plugin could not supply a device that the node's status offered.",
		remedies: []string{learns},
	},
	causes.Alignment: {
		summary:  "The node had room in sum, but its CPU, memory or topology manager could not place the pod.",
		remedies: []string{"With a NodeResourceTopology exporter, preadmit-scheduler predicts it."},
	},
	causes.NoVictim:    {summary: "A critical pod did not fit, and the kubelet found too few pods to preempt.", remedies: nil},
	causes.VolumeLimit: {summary: "The node could attach fewer volumes than its CSINode says.", remedies: []string{learns}},
	causes.Unknown:     {summary: "The kubelet rejected the pod for a reason that the input does not explain.", remedies: nil},

	causes.OutOfMemoryKill: {
		summary:  "The pod was admitted. The kernel then killed a container for using more memory than its limit, or than the node had.",
		remedies: []string{"Raise the container's memory limit and request, or have it use less. No scheduler can help."},
	},
	causes.CrashLoop: {
		summary:  "The pod was admitted, and a container keeps exiting.",
		remedies: []string{"Read its last log with kubectl logs --previous."},
	},
	causes.Eviction: {
		summary:  "The pod was admitted, and evicted later when the node ran low or the pod went over a limit.",
		remedies: []string{"Set requests to what the pod really uses, or free the node."},
	},
	causes.KubeletPreemption: {
		summary:  "The pod was admitted, and its kubelet killed it to admit a critical pod that did not fit.",
		remedies: []string{leaveRoom, useScheduler},
	},
	causes.APIRefusal: {
		summary:  "The API server refused to create the pod, so no scheduler or kubelet saw it.",
		remedies: []string{"Change the pod, or the quota, LimitRange or policy that the message names."},
	},
	causes.WebhookRefusal: {
		summary:  "An admission webhook refused the request or did not answer, so no kubelet saw the pod.",
		remedies: []string{"Look at the webhook that the message names: its health, timeoutSeconds and failurePolicy."},
	},
	causes.Unschedulable: {
		summary:  "No scheduler has found a node for the pod, so no kubelet has judged it.",
		remedies: []string{"Add room, ask for less, or loosen what the message names."},
	},
}

// signs say what would tell a cause from the others.
var signs = map[causes.Cause]string{
	causes.Race:           "another pod came to the node within seconds of this one",
	causes.StaticPod:      "the node was new, or its kubelet logged that it could not create a mirror pod",
	causes.DaemonSetPod:   "the node's DaemonSet pods started within seconds of this one",
	causes.OtherScheduler: "a pod with another schedulerName came to the node within seconds of this one",
	causes.NodeName:       "the pod has no Scheduled event, or its template has a nodeName",
	causes.Overhead:       "the node's pods have RuntimeClass overhead, and its kubelet is 1.36 or 1.37",
	causes.Resize:         "a pod on the node was resized within seconds of this one's arrival",
	causes.ForgottenPort:  "another pod that asked for the port had just failed on the node",
	causes.Miscount:       "the node's other pods are all old, and add up to what the kubelet counted",
	causes.KubeletBug:     "a pod on the node finished, or was rejected, a moment before",
	causes.NodeShrank:     "the node's allocatable is larger than the capacity in the message",
	causes.Readmission:    "the pod is older than the node's last Rebooted or Starting event",
	causes.TooLarge:       "the node never had as much as the pod asks for",
	causes.NodeChanged:    "the pod was new, and the node's labels or taints had just changed",
	causes.HostPort:       "the pod was new, and another pod on the node has the port",
	causes.Device:         "the pod was new, and the device plugin's log shows a fault",
	causes.Alignment:      "the pod was new, and the kubelet has a CPU, memory or topology manager policy",
	causes.NoVictim:       "the pod is critical, and its message speaks of preemption",
}

// withoutSchedulers is for a pod that meets none.
func withoutSchedulers(remedies []string) []string {
	remedies = slices.DeleteFunc(remedies, func(r string) bool {
		return strings.Contains(r, "preadmit-scheduler") || r == useGate || r == oneScheduler
	})
	if !slices.Contains(remedies, advices[causes.NodeName].remedies[0]) {
		remedies = append(remedies, advices[causes.NodeName].remedies...)
	}
	return remedies
}

// remediesFor starts with the remedy of the rule that has this reason, or else of any with this cause.
func remediesFor(cause causes.Cause, reason string) (remedies []string) {
	for _, rule := range admission.Rules() {
		if rule.Cause == cause && (remedies == nil || rule.Reason == reason) {
			remedies = []string{rule.Remedy}
		}
	}
	return append(remedies, advices[cause].remedies...)
}
