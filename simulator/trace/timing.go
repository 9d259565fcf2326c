package trace

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"
)

// MaxDuration is the longest time that a trace may name.
const MaxDuration = 366 * 24 * time.Hour

// Timing is how long things take. An unset field has the value in WithDefaults.
type Timing struct {
	// WatchLag is from a write until a watcher sees it.
	WatchLag *Delay `json:"watchLag,omitempty"`
	// APILatency is from sending a write until it is stored.
	APILatency *Delay `json:"apiLatency,omitempty"`
	// SchedulingCycle is what a scheduler takes for one pod.
	SchedulingCycle *Delay `json:"schedulingCycle,omitempty"`
	// NodeReady is from a node's registration until it reports Ready.
	NodeReady *Delay `json:"nodeReady,omitempty"`
	// KubeletStart is from a node's registration until its kubelet takes pods.
	KubeletStart *Delay `json:"kubeletStart,omitempty"`
	// MirrorPod is from a node's registration until its mirror pods are created.
	MirrorPod *Delay `json:"mirrorPod,omitempty"`
	// StatusReport is from a change in a kubelet until it writes the pod's status.
	StatusReport *Delay `json:"statusReport,omitempty"`
	// NodeStatus is from a change in a kubelet until it writes the node's status.
	NodeStatus *Delay `json:"nodeStatus,omitempty"`
	// PodStart is from admission until a pod runs and is ready.
	PodStart *Delay `json:"podStart,omitempty"`
	// PodStop is from a pod's deletion until it stops, within its grace period.
	PodStop *Delay `json:"podStop,omitempty"`
}

// WithDefaults fills every unset field with the delay of a small, healthy cluster.
func (t Timing) WithDefaults() Timing {
	const ms = time.Millisecond
	return Timing{
		WatchLag:        cmp.Or(t.WatchLag, &Delay{2 * ms, 10 * ms}),
		APILatency:      cmp.Or(t.APILatency, &Delay{2 * ms, 10 * ms}),
		SchedulingCycle: cmp.Or(t.SchedulingCycle, &Delay{ms / 4, ms}),
		NodeReady:       cmp.Or(t.NodeReady, &Delay{2000 * ms, 3000 * ms}),
		KubeletStart:    cmp.Or(t.KubeletStart, &Delay{900 * ms, 1000 * ms}),
		MirrorPod:       cmp.Or(t.MirrorPod, &Delay{10 * ms, 100 * ms}),
		StatusReport:    cmp.Or(t.StatusReport, &Delay{5 * ms, 20 * ms}),
		NodeStatus:      cmp.Or(t.NodeStatus, &Delay{0, 10000 * ms}),
		PodStart:        cmp.Or(t.PodStart, &Delay{1000 * ms, 2000 * ms}),
		PodStop:         cmp.Or(t.PodStop, &Delay{500 * ms, 1000 * ms}),
	}
}

// Duration is a time.Duration written as in Go: 250ms, 1m30s.
type Duration time.Duration

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(strings.TrimSpace(string(text)))
	if err != nil {
		return errors.New("want a duration such as 250ms or 1m30s")
	}
	if parsed < 0 || parsed > MaxDuration {
		return fmt.Errorf("must be between 0s and %v", MaxDuration)
	}
	*d = Duration(parsed)
	return nil
}

// UnmarshalJSON also takes a bare 0, which is how people write the start.
func (d *Duration) UnmarshalJSON(data []byte) error {
	return d.UnmarshalText([]byte(strings.Trim(string(data), `"`)))
}

// Delay is a time drawn evenly from a range, written 5ms..20ms, or just 5ms.
type Delay struct{ Min, Max time.Duration }

// Exactly returns a delay with no spread.
func Exactly(d time.Duration) *Delay { return &Delay{d, d} }

func (d Delay) String() string {
	if d.Min == d.Max {
		return d.Min.String()
	}
	return d.Min.String() + ".." + d.Max.String()
}

// MarshalText implements encoding.TextMarshaler.
func (d Delay) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Delay) UnmarshalText(text []byte) error {
	first, second, isRange := strings.Cut(string(text), "..")
	if !isRange {
		second = first
	}
	var low, high Duration
	if err := cmp.Or(low.UnmarshalText([]byte(first)), high.UnmarshalText([]byte(second))); err != nil {
		return fmt.Errorf("%w, or a range such as 5ms..20ms", err)
	}
	if high < low {
		return errors.New("the range ends before it starts")
	}
	*d = Delay{time.Duration(low), time.Duration(high)}
	return nil
}

// UnmarshalJSON also takes a bare 0.
func (d *Delay) UnmarshalJSON(data []byte) error {
	return d.UnmarshalText([]byte(strings.Trim(string(data), `"`)))
}
