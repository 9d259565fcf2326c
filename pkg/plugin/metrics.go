package plugin

import (
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"

	"github.com/preadmit/preadmit/pkg/admission"
	"github.com/preadmit/preadmit/pkg/apis/config"
	"github.com/preadmit/preadmit/pkg/internal/ledger"
	"github.com/preadmit/preadmit/pkg/internal/ledger/judge"
)

const metricsNamespace = "preadmit"

// WithMetrics adds the plugin's metrics to those that the scheduler serves.
// One factory in a process may have it.
func WithMetrics() Option { return func(p *process) { p.metrics.enabled = true } }

// instruments are the plugin's metrics. They count nothing unless they are enabled.
type instruments struct {
	enabled      bool
	knownReasons sets.Set[string]
	refusals     *metrics.CounterVec
	holds        *metrics.Histogram
	rejections   *metrics.CounterVec
}

func newInstruments() *instruments {
	return &instruments{
		knownReasons: sets.New(admission.Reasons()...),
		refusals: metrics.NewCounterVec(&metrics.CounterOpts{
			Namespace: metricsNamespace,
			Name:      "refusals_total",
			Help:      "Nodes refused to a pod, by the kubelet's reason and by what holds the room. In mode Audit, placements that would have been refused.",
		}, []string{"mode", "reason", "cause"}),
		holds: metrics.NewHistogram(&metrics.HistogramOpts{
			Namespace: metricsNamespace,
			Name:      "hold_duration_seconds",
			Help:      "Time from an attempt that a hold made fail to the pod's next attempt.",
			Buckets:   metrics.ExponentialBuckets(0.05, 2, 10),
		}),
		rejections: metrics.NewCounterVec(&metrics.CounterOpts{
			Namespace: metricsNamespace,
			Name:      "kubelet_rejections_total",
			Help:      "Pods that a kubelet rejected, by reason, and by whether a profile with the plugin placed them.",
		}, []string{"reason", "placed_by"}),
	}
}

func (m *instruments) register(balance func() ledger.Balance) error {
	err := errors.Join(
		legacyregistry.Register(m.refusals),
		legacyregistry.Register(m.holds),
		legacyregistry.Register(m.rejections),
		legacyregistry.CustomRegister(newBalanceCollector(balance)),
	)
	m.zeroRejections()
	return err
}

func (m *instruments) refused(mode config.Mode, refusal *judge.Refusal) {
	if m.enabled {
		m.refusals.WithLabelValues(string(mode), m.reasonLabel(refusal.Rejection.Reason), refusal.Cause.String()).Inc()
	}
}

func (m *instruments) held(length time.Duration) {
	if m.enabled && length > 0 {
		m.holds.Observe(length.Seconds())
	}
}

// balanceCollector reads the ledger at each scrape.
type balanceCollector struct {
	metrics.BaseStableCollector
	balance                            func() ledger.Balance
	reservations, cpu, memory, pending *metrics.Desc
}

func newBalanceCollector(balance func() ledger.Balance) *balanceCollector {
	describe := func(name, help string, labels ...string) *metrics.Desc {
		return metrics.NewDesc(metricsNamespace+"_"+name, help, labels, nil, metrics.ALPHA, "")
	}
	return &balanceCollector{
		balance:      balance,
		reservations: describe("reservations", "Pods between their placement and their binding."),
		cpu:          describe("held_back_cpu_cores", "CPU kept for pods that are not on their nodes yet."),
		memory:       describe("held_back_memory_bytes", "Memory kept for pods that are not on their nodes yet."),
		pending:      describe("pending_pods", "Pods that only the plugin keeps Pending: held for a moment, or refused.", "state"),
	}
}

func (c *balanceCollector) DescribeWithStability(descriptions chan<- *metrics.Desc) {
	for _, description := range []*metrics.Desc{c.reservations, c.cpu, c.memory, c.pending} {
		descriptions <- description
	}
}

func (c *balanceCollector) CollectWithStability(values chan<- metrics.Metric) {
	gauge := func(description *metrics.Desc, value float64, labels ...string) {
		// It is nil for a metric that --disabled-metrics names.
		if metric := metrics.NewLazyConstMetric(description, metrics.GaugeValue, value, labels...); metric != nil {
			values <- metric
		}
	}
	b := c.balance()
	gauge(c.reservations, float64(b.Reservations))
	gauge(c.cpu, float64(b.HeldBackMilliCPU)/1000)
	gauge(c.memory, float64(b.HeldBackMemory))
	gauge(c.pending, float64(b.Held), "held")
	gauge(c.pending, float64(b.Refused), "refused")
}
