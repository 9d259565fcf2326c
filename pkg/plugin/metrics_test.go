package plugin

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/component-base/metrics"

	"github.com/preadmit/preadmit/pkg/admission"
	"github.com/preadmit/preadmit/pkg/apis/config"
	"github.com/preadmit/preadmit/pkg/internal/ledger"
	"github.com/preadmit/preadmit/pkg/internal/ledger/claims"
	"github.com/preadmit/preadmit/pkg/internal/ledger/judge"
)

// gather returns the value of each series, or for a histogram its sum.
func gather(t *testing.T, registry metrics.KubeRegistry) map[string]float64 {
	t.Helper()
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	values := map[string]float64{}
	for _, family := range families {
		for _, series := range family.GetMetric() {
			name := []string{family.GetName()}
			for _, label := range series.GetLabel() {
				name = append(name, label.GetValue())
			}
			values[strings.Join(name, " ")] = series.GetCounter().GetValue() + series.GetGauge().GetValue() + series.GetHistogram().GetSampleSum()
		}
	}
	return values
}

func enabledInstruments() (*instruments, metrics.KubeRegistry) {
	m := newInstruments()
	m.enabled = true
	registry := metrics.NewKubeRegistry()
	registry.MustRegister(m.refusals, m.holds, m.rejections)
	return m, registry
}

func TestWhatIsCountedAndUnderWhichLabels(t *testing.T) {
	m, registry := enabledInstruments()
	registry.CustomMustRegister(newBalanceCollector(func() ledger.Balance {
		return ledger.Balance{Reservations: 1, HeldBackMilliCPU: 2500, HeldBackMemory: 3, Held: 4, Refused: 5}
	}))
	m.rejected("OutOfcpu", true)
	m.rejected("OutOfexample.com/gpu", false)
	m.rejected("anything that a pod's status says", false)
	m.refused(config.Audit, &judge.Refusal{Cause: claims.Owed, Rejection: &admission.Rejection{Reason: "NodePorts"}})
	m.held(0)
	m.held(2 * time.Second)

	want := map[string]float64{
		"preadmit_kubelet_rejections_total plugin OutOfcpu":  1,
		"preadmit_kubelet_rejections_total other OutOfOther": 1,
		"preadmit_kubelet_rejections_total other Other":      1,
		"preadmit_refusals_total Owed Audit NodePorts":       1,
		"preadmit_hold_duration_seconds":                     2,
		"preadmit_reservations":                              1,
		"preadmit_held_back_cpu_cores":                       2.5,
		"preadmit_held_back_memory_bytes":                    3,
		"preadmit_pending_pods held":                         4,
		"preadmit_pending_pods refused":                      5,
	}
	if diff := cmp.Diff(want, gather(t, registry)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// Dashboards select on these values, so no change to the rules may drop one.
func TestEveryReleasedReasonStartsAtZero(t *testing.T) {
	const released = `OutOfcpu OutOfmemory OutOfephemeral-storage OutOfpods OutOfOther NodePorts NodeAffinity TaintToleration
		Evicted SysctlForbidden PodOSNotSupported TopologyAffinityError UnexpectedAdmissionError NodeShutdown
		PodOSSelectorNodeLabelDoesNotMatch SupplementalGroupsPolicyNotSupported SMTAlignmentError AppArmor
		PodLevelResourcesNotSupported PodFeatureUnsupported VolumeAttachmentLimitExceeded Other`
	m, registry := enabledInstruments()
	m.zeroRejections()
	values := gather(t, registry)
	for reason := range strings.FieldsSeq(released) {
		value, exists := values["preadmit_kubelet_rejections_total plugin "+reason]
		if !exists || value != 0 || m.reasonLabel(reason) != reason {
			t.Errorf("%s: exists is %t, the value %v and the label %s", reason, exists, value, m.reasonLabel(reason))
		}
	}
}
