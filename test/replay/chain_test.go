package replay_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"

	"github.com/preadmit/preadmit/pkg/admission"
	"github.com/preadmit/preadmit/simulator"
	"github.com/preadmit/preadmit/simulator/trace"
)

// outcome is what every run under the plugin must end with.
type outcome struct{ Rejected, Running, Pending, Succeeded, KubeletPreempted int }

// chainExpectations is for the scenarios that are not races for room.
var chainExpectations = map[string]struct {
	// stock is the fewest rejections that a run under stock must have, all with these reasons.
	stock   int
	reasons string
	outcome
}{
	"wrong-os":              {100, "PodOSNotSupported PodOSSelectorNodeLabelDoesNotMatch", outcome{Running: 4}},
	"supplemental-groups":   {100, "SupplementalGroupsPolicyNotSupported", outcome{Running: 2}},
	"pressure":              {100, "Evicted", outcome{Rejected: 1, Running: 12}},
	"shutdown":              {100, "NodeShutdown", outcome{Running: 2}},
	"stale-taint":           {5, "TaintToleration", outcome{Running: 2}},
	"stale-label":           {5, "NodeAffinity", outcome{Running: 2}},
	"kubelet-preemption":    {20, "OutOfcpu", outcome{Running: 2, Pending: 2, KubeletPreempted: 2}},
	"sysctl":                {100, "SysctlForbidden", outcome{Rejected: 1, Running: 2}},
	"apparmor":              {100, "AppArmor", outcome{Rejected: 1, Running: 2}},
	"pod-level-resources":   {100, "PodLevelResourcesNotSupported", outcome{Rejected: 1, Running: 1}},
	"smt-alignment":         {100, "SMTAlignmentError", outcome{Rejected: 1, Running: 1}},
	"numa":                  {100, "TopologyAffinityError", outcome{Running: 4, Pending: 2}},
	"unmirrored-static-pod": {100, "OutOfcpu", outcome{Rejected: 1, Running: 11, Pending: 3}},
	"device-failure":        {1000, "UnexpectedAdmissionError", outcome{Rejected: 2, Running: 2}},
	"kubelet-restart":       {2, "NodeAffinity UnexpectedAdmissionError", outcome{Rejected: 2, Running: 2}},
	"node-info":             {100, "InvalidNodeInfo", outcome{Rejected: 1, Running: 1}},
	"volume-limit":          {3, "VolumeAttachmentLimitExceeded", outcome{Rejected: 1, Running: 3}},
	"statefulset":           {100, "PodOSNotSupported", outcome{Running: 3}},
	"job":                   {3, "PodOSNotSupported", outcome{Succeeded: 3}},
	"declared-features":     {outcome: outcome{Running: 2}},
	"sidecar-injection":     {outcome: outcome{Running: 12, Pending: 3}},
	"vertical-autoscaler":   {outcome: outcome{Running: 4, Pending: 2}},
	"hanging-webhooks":      {outcome: outcome{Running: 1}},
	"workload-partitioning": {outcome: outcome{Running: 6}},
}

func TestScenariosOfTheWholeChain(t *testing.T) {
	for name, want := range chainExpectations {
		t.Run(name, func(t *testing.T) {
			scenario := load(t, name)
			stock := replay(t, scenario, simulator.Stock, 1)[0]
			if reasons := strings.Join(slices.Sorted(maps.Keys(stock.RejectedByReason)), " "); reasons != want.reasons || stock.Rejected < want.stock {
				t.Errorf("stock has %v", stock.RejectedByReason)
			}
			for _, run := range slices.Concat(replay(t, scenario, simulator.Plugin, 5), replay(t, scenario, simulator.Gate, 3)) {
				got := outcome{run.Rejected, run.Running, run.Pending, run.Succeeded, run.KubeletPreempted}
				if got != want.outcome || run.PendingThatFit+run.PendingDaemonSetPods+run.FailedJobs > 0 {
					t.Errorf("%s, seed %d: got %+v", run.Policy, run.Seed, run)
				}
			}
			// A stock scheduler keeps picking the node, so the gate alone spares pods but may not place them.
			alone, err := simulator.Replay(t.Context(), scenario, []simulator.Options{{Policy: simulator.Gate, StockSchedulers: true}}, nil)
			if err != nil {
				t.Fatal(err)
			}
			if rejected := alone.Runs[0].Rejected; rejected > want.Rejected && rejected > 5 || want.Rejected == 0 && rejected > 0 {
				t.Errorf("the gate alone leaves %d rejections", rejected)
			}
		})
	}
}

func TestWhatStockPaysIsCounted(t *testing.T) {
	stock := func(name string) simulator.Run { return replay(t, load(t, name), simulator.Stock, 1)[0] }
	restart := stock("kubelet-restart")
	pressure := stock("pressure")
	got := []int{stock("job").FailedJobs, stock("sidecar-injection").PendingDaemonSetPods, restart.RejectedOnReadmission}
	if diff := gocmp.Diff([]int{1, 2, 2}, got); diff != "" {
		t.Error(diff)
	}
	if early := pressure.RejectedUnderUnpublishedPressure; early == 0 || early == pressure.Rejected {
		t.Errorf("%d of %d rejections came before the pressure was published", early, pressure.Rejected)
	}
	if late := stock("hanging-webhooks"); late.FinishSeconds < 20 || !strings.Contains(fmt.Sprint(late.Notes), "deadline of 34s") {
		t.Errorf("got %+v", late)
	}
	if notes := stock("workload-partitioning").Notes; !strings.Contains(fmt.Sprint(notes), "operator-debug could not be created") {
		t.Errorf("got %q", notes)
	}
}

func TestWhatIsDeclaredCostsNoPod(t *testing.T) {
	const large = "nodeSelector: {matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [other, pinned, node-0]}]}"
	for _, test := range []struct {
		scenario, settings string
		running            int
	}{
		{"sysctl", "kubelets: [{nodeSelector: {matchLabels: {karpenter.sh/nodepool: tuned}}, allowedUnsafeSysctls: [net.core.*]}, {allowedUnsafeSysctls: []}]", 2},
		{"sysctl", "unknownCapabilities: Refuse", 0},
		{"apparmor", "kubelets: [{appArmor: false, " + large + "}]", 2},
		{"smt-alignment", "kubelets: [{cpuManager: {policy: static, threadsPerCore: 2}, " + large + "}]", 1},
		{"unmirrored-static-pod", "kubelets: [{margin: {cpu: 1}, " + large + "}]", 11},
	} {
		for _, run := range replayWith(t, test.scenario, "default-scheduler", arguments(test.settings)) {
			if run.Rejected > 0 || run.Running != test.running {
				t.Errorf("%s with %s: %d rejected and %d running", test.scenario, test.settings, run.Rejected, run.Running)
			}
		}
	}
}

// The simulator's kubelet runs upstream's handlers, here for nodes whose OS is not the host's too.
func TestTheRulesAgreeWithTheSimulatedKubelet(t *testing.T) {
	seen := map[string]int{}
	for seed := range uint64(240) {
		random := rand.New(rand.NewPCG(seed, 5))
		pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
		rarely := func(choices ...string) string { return pick("", "", "", pick(choices...)) }
		allowed := pick("", "net.core.*", "kernel.msgmax")
		lacks := pick("", "AppArmor")
		documents := []string{fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: node, labels: {disk: ssd}, annotations: {preadmit.io/allowed-unsafe-sysctls: %q,
  preadmit.io/lacks: %q, preadmit.io/cpus: 1x64x2, preadmit.io/full-pcpus-only: "true"}}, spec: {%s}, status: {allocatable: {cpu: 126, memory: 1Ti}, %s %s
  nodeInfo: {operatingSystem: %s, kubeletVersion: %s, kernelVersion: %q}, conditions: [%s]}}`, allowed, lacks,
			rarely("taints: [{key: t, effect: NoExecute}]", "taints: [{key: t, effect: NoSchedule}]"),
			pick("", "features: {supplementalGroupsPolicy: true},"), pick("declaredFeatures: [AnotherFeature],", "declaredFeatures: [RestartAllContainersOnContainerExits],"),
			pick("linux", "linux", "windows"), pick("v1.29.4", "v1.30.3", "v1.31.4", "v1.32.3", "v1.33.4", "v1.34.1", "v1.35.0", "v1.36.2", "v1.37.2"), pick("3.10.0", "4.9.1", "6.8.0-generic"),
			cmp.Or(rarely(`{type: MemoryPressure, status: "True"}`, `{type: DiskPressure, status: "True"}`, `{type: MemoryPressure, status: "True"}, {type: PIDPressure, status: "True"}`,
				`{type: Ready, status: "False", message: node is shutting down}`), `{type: Ready, status: "True"}`))}
		for i := range 20 {
			sysctl := pick("net.core.somaxconn", "net/core/somaxconn", "kernel.msgmax", "vm.swappiness", "net.ipv4.tcp_syncookies", "net.ipv4.tcp_rmem", "net.ipv4.tcp_notsent_lowat")
			resources := pick("", "requests: {cpu: 100m}", "limits: {cpu: 1, memory: 1Gi}", "limits: {cpu: 2, memory: 1Gi}")
			special := pick("", "os: {name: linux},", "os: {name: windows},",
				"securityContext: {sysctls: [{name: "+sysctl+", value: '1'}]},", "securityContext: {supplementalGroupsPolicy: Strict},",
				"securityContext: {appArmorProfile: {type: "+pick("RuntimeDefault", "Unconfined")+"}},", "resources: {requests: {cpu: 2}},")
			documents = append(documents, fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: p%d, labels: {%s}}, spec: {nodeName: node, %s %s %s %s containers: [{name: c, image: c, %s resources: {%s}}]}}",
				i, rarely("kubernetes.io/os: linux", "kubernetes.io/os: windows"), special, rarely("priorityClassName: system-node-critical,"),
				rarely("tolerations: [{operator: Exists}],"), rarely("nodeSelector: {disk: ssd},", "nodeSelector: {disk: hdd},"),
				rarely("restartPolicy: Never, restartPolicyRules: [{action: RestartAllContainers, exitCodes: {operator: In, values: [1]}}],"), resources))
		}
		cluster := parse(t, documents...)
		want := map[string]string{}
		upstreams := must(simulator.Replay(t.Context(), cluster, []simulator.Options{{Policy: simulator.Stock, Seed: 1, NoShortcuts: true}}, nil))
		for _, rejection := range upstreams.Runs[0].Rejections {
			want[rejection.Pod] = rejection.Reason + ": " + strings.TrimPrefix(rejection.Message, trace.RejectionPrefix)
			seen[rejection.Reason]++
		}
		settings := admission.Settings{AllowedUnsafeSysctls: append([]string{}, strings.Fields(allowed)...), AppArmor: new(lacks == ""), CPUGroup: 2}
		kubelet := admission.NewKubelet(cluster.Objects[0].(*v1.Node), settings)
		got := map[string]string{}
		for _, object := range cluster.Objects[1:] {
			pod := object.(*v1.Pod)
			if pod.Spec.PriorityClassName != "" {
				pod.Spec.Priority = new(int32(2000001000))
			}
			if rejection := kubelet.Check(admission.NeedsOf(pod)); rejection != nil {
				got[pod.Name] = rejection.Reason + ": " + rejection.Message()
			}
		}
		if diff := gocmp.Diff(want, got); diff != "" {
			t.Fatalf("seed %d, kubelet (-) and rules (+): %s\n%s", seed, diff, strings.Join(documents, "\n---\n"))
		}
	}
	if len(seen) != 12 {
		t.Errorf("only these reasons came up: %v", seen)
	}
}
