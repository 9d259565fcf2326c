package trace

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Fault is something that goes wrong with the gate or with a scheduler. Either then runs as two replicas.
type Fault struct {
	Kind FaultKind `json:"kind"`
	// Scheduler names the one that it strikes. If that is empty, it strikes the gate.
	Scheduler string `json:"scheduler,omitempty"`
	// Replicas defaults to Leader.
	Replicas Replicas `json:"replicas,omitempty"`
	// For is how long it lasts.
	For Duration `json:"for,omitzero"`
	// By is the size of a LagWatch, a SlowWebhook or a SkewClock. Only the last may be negative.
	By metav1.Duration `json:"by,omitzero"`
	// Resource, such as leases or pods/status, narrows a fault of requests. If it is empty, every request suffers.
	Resource string `json:"resource,omitempty"`
}

// FaultKind is what goes wrong.
type FaultKind string

const (
	// Crash kills a replica, and Restart lets it stop in good order. Another starts when the fault ends.
	Crash   FaultKind = "Crash"
	Restart FaultKind = "Restart"
	// Freeze stops a replica, which then goes on where it was.
	Freeze FaultKind = "Freeze"
	// CutOff leaves a replica running with no network.
	CutOff FaultKind = "CutOff"
	// LagWatch makes a replica's watches late. BreakWatch silences them, and they list again when it ends.
	LagWatch   FaultKind = "LagWatch"
	BreakWatch FaultKind = "BreakWatch"
	// FailWrites and ConflictWrites refuse a replica's writes. TimeOutWrites stores them, and reports a timeout.
	FailWrites     FaultKind = "FailWrites"
	ConflictWrites FaultKind = "ConflictWrites"
	TimeOutWrites  FaultKind = "TimeOutWrites"
	// WithdrawRight forbids a replica's reads and writes. Its watches go on.
	WithdrawRight FaultKind = "WithdrawRight"
	// SkewClock moves a replica to a machine whose clock is wrong, and back when it ends.
	SkewClock FaultKind = "SkewClock"
	// SlowWebhook is another webhook, which delays each binding by a time up to By after the gate has answered. It strikes no replica.
	SlowWebhook FaultKind = "SlowWebhook"
	// Uninstall removes the gate for good, as Helm does.
	Uninstall FaultKind = "Uninstall"
)

// FaultKinds lists them all.
func FaultKinds() []FaultKind {
	return []FaultKind{
		Crash, Restart, Freeze, CutOff, LagWatch, BreakWatch, FailWrites, ConflictWrites, TimeOutWrites, WithdrawRight, SkewClock, SlowWebhook, Uninstall,
	}
}

// Replicas chooses whom a fault strikes, as of its start.
type Replicas string

// The choices. While no replica leads, Leader is the one that did last.
const (
	Leader  Replicas = "Leader"
	Standby Replicas = "Standby"
	Both    Replicas = "Both"
)

// FaultResources lists what preadmit's programs send requests for.
func FaultResources() []string {
	return []string{"leases", "pods", "pods/status", "pods/binding", "nodes", "jobs", "validatingwebhookconfigurations", "mutatingwebhookconfigurations"}
}

func (f *Fault) validate(path *field.Path) error {
	choices := []Replicas{Leader, Standby, Both}
	isOfNoReplica := f.Kind == SlowWebhook || f.Kind == Uninstall
	isOfRequests := slices.Contains([]FaultKind{FailWrites, ConflictWrites, TimeOutWrites, WithdrawRight}, f.Kind)
	hasSize := slices.Contains([]FaultKind{LagWatch, SlowWebhook, SkewClock}, f.Kind)
	notForKind := func(name string) error {
		return field.Forbidden(path.Child(name), "it does not apply to "+string(f.Kind))
	}
	switch {
	case !slices.Contains(FaultKinds(), f.Kind):
		return field.NotSupported(path.Child("kind"), f.Kind, FaultKinds())
	case f.Replicas != "" && !slices.Contains(choices, f.Replicas):
		return field.NotSupported(path.Child("replicas"), f.Replicas, choices)
	case f.Resource != "" && !slices.Contains(FaultResources(), f.Resource):
		return field.NotSupported(path.Child("resource"), f.Resource, FaultResources())
	case isOfNoReplica && f.Scheduler != "":
		return notForKind("scheduler")
	case isOfNoReplica && f.Replicas != "":
		return notForKind("replicas")
	case !isOfRequests && f.Resource != "":
		return notForKind("resource")
	case !hasSize && f.By.Duration != 0:
		return notForKind("by")
	case f.Kind == Uninstall && f.For != 0:
		return notForKind("for")
	case f.Kind != Uninstall && f.For == 0:
		return field.Required(path.Child("for"), "how long the fault lasts, such as 30s")
	case hasSize && f.By.Duration == 0:
		return field.Required(path.Child("by"), "how large the fault is, such as 5s")
	case f.By.Abs() > MaxDuration, f.By.Duration < 0 && f.Kind != SkewClock:
		return field.Invalid(path.Child("by"), f.By.String(), "must be within a year, and may be negative only for SkewClock")
	}
	return nil
}

// Length is the time until the fault has had its last effect.
func (f *Fault) Length() time.Duration {
	if f.Kind == SkewClock {
		return time.Duration(f.For)
	}
	return time.Duration(f.For) + f.By.Duration
}
