package claims

// Cause says what keeps a pod off a node. pkg/ledger describes each.
type Cause int

// The values and the names are released.
const (
	None Cause = iota - 1
	Occupied
	Owed
	OwedToLowerPriority
	OtherScheduler
	Settling
	ArrivalOrder
	Denied
	Unsupported
	Learned
	Unseen
	Margin
	Preemptor
	Misaligned
	Probing
	KubeletLag
	Displaced
)

var causes = [...]struct {
	name            string
	hold, aboutRoom bool
	// because ends the summary of a refusal.
	because string
}{
	Occupied:            {"Occupied", false, true, ""},
	Unsupported:         {"Unsupported", false, false, ""},
	Misaligned:          {"Misaligned", false, true, ""},
	Owed:                {"Owed", false, true, " once owed system pods arrive"},
	Learned:             {"Learned", false, false, ", having recently rejected a similar pod or being in a pool that did"},
	Unseen:              {"Unseen", false, true, ", by their kubelet's own count"},
	Margin:              {"Margin", false, true, " if the declared margin were in use"},
	Preemptor:           {"Preemptor", false, true, " once a nominated pod of higher priority arrives"},
	OwedToLowerPriority: {"OwedToLowerPriority", true, true, " until a DaemonSet pod lands"},
	OtherScheduler:      {"OtherScheduler", true, true, " until another scheduler's pods land"},
	Settling:            {"Settling", true, true, " until their static pods are known"},
	ArrivalOrder:        {"ArrivalOrder", true, true, " until a binding lands"},
	Denied:              {"Denied", true, true, " because the gate has just denied them"},
	Probing:             {"Probing", true, false, " until a similar pod has been admitted or rejected"},
	KubeletLag:          {"KubeletLag", true, false, " until their kubelet catches up"},
	Displaced:           {"Displaced", true, true, " because a pod has just failed there"},
}

func (c Cause) String() string { return causes[c].name }

// IsHold reports whether the cause is a short wait, not a shortage.
func (c Cause) IsHold() bool { return causes[c].hold }

// IsAboutRoom reports whether fewer pods on the node could lift the refusal.
func (c Cause) IsAboutRoom() bool { return causes[c].aboutRoom }

// IsLasting reports whether the refusal will stand until the cluster changes or a trial is due.
func (c Cause) IsLasting() bool {
	return !c.IsHold() && c != Owed && c != Preemptor
}

// Because returns the words that end the summary of a refusal.
func Because(c Cause) string { return causes[c].because }

// If returns the cause, or None.
func If(applies bool, c Cause) Cause {
	if applies {
		return c
	}
	return None
}
