package result

import "github.com/preadmit/preadmit/internal/causes"

// Cause is why a scheduler's picture of a node differed from its kubelet's.
type Cause string

// The causes. docs/reference/causes.md describes each.
const (
	CauseStaticPod      = Cause(causes.StaticPod)
	CauseDaemonSetPod   = Cause(causes.DaemonSetPod)
	CauseOtherScheduler = Cause(causes.OtherScheduler)
	CauseNodeName       = Cause(causes.NodeName)
	CauseOverhead       = Cause(causes.Overhead)
	CauseResize         = Cause(causes.Resize)
	CauseForgottenPort  = Cause(causes.ForgottenPort)
)
