package ledger

import "github.com/preadmit/preadmit/pkg/internal/ledger/claims"

// Cause says what keeps a pod off a node. IsHold tells a short wait from a
// shortage, and IsAboutRoom whether fewer pods on the node could lift it.
type Cause int

const (
	// Occupied means the pods on the node, as its kubelet counts them.
	Occupied = Cause(claims.Occupied)
	// Owed means a debt to a static pod, or to a DaemonSet pod of at least equal priority.
	Owed = Cause(claims.Owed)
	// OwedToLowerPriority is a hold for a DaemonSet pod of lower priority.
	OwedToLowerPriority = Cause(claims.OwedToLowerPriority)
	// OtherScheduler is a hold for another scheduler's pods in flight.
	OtherScheduler = Cause(claims.OtherScheduler)
	// Settling is a hold on a new node whose static pods are unknown.
	Settling = Cause(claims.Settling)
	// ArrivalOrder means that the pod fits only if it reaches the kubelet after
	// a pod in flight. It is a hold even for DaemonSet and critical pods.
	ArrivalOrder = Cause(claims.ArrivalOrder)
	// Denied leaves out, for one attempt, a node that the gate has just denied the pod.
	Denied = Cause(claims.Denied)
	// Unsupported means what the API or the settings show that the kubelet cannot run.
	Unsupported = Cause(claims.Unsupported)
	// Learned means that the node, or its pool, has rejected a similar pod.
	Learned = Cause(claims.Learned)
	// Unseen means a debt to pods that only the kubelet's count has shown.
	Unseen = Cause(claims.Unseen)
	// Margin means the room that the settings keep free.
	Margin = Cause(claims.Margin)
	// Preemptor means a debt to another scheduler's pod of higher priority that is nominated there.
	Preemptor = Cause(claims.Preemptor)
	// Misaligned means that no NUMA zone has room.
	Misaligned = Cause(claims.Misaligned)
	// Probing is a hold while a similar pod finds out whether the kubelet can run it.
	Probing = Cause(claims.Probing)
	// KubeletLag is a hold for a change that the kubelet, or its topology report, may not have caught up with.
	KubeletLag = Cause(claims.KubeletLag)
	// Displaced is a hold on the room of a pod that has just failed.
	Displaced = Cause(claims.Displaced)
)

func (c Cause) String() string { return claims.Cause(c).String() }

// IsHold reports whether the cause is a short wait, not a shortage.
func (c Cause) IsHold() bool { return claims.Cause(c).IsHold() }

// IsAboutRoom reports whether fewer pods on the node could lift the refusal.
func (c Cause) IsAboutRoom() bool { return claims.Cause(c).IsAboutRoom() }

// IsLasting reports whether the refusal will stand until the cluster changes or a trial is due.
func (c Cause) IsLasting() bool { return claims.Cause(c).IsLasting() }
