package simulator

import "github.com/preadmit/preadmit/simulator/result"

// The package result describes each of these.
type (
	Result      = result.Result
	Verdicts    = result.Verdicts
	Run         = result.Run
	Autoscaling = result.Autoscaling
	Workload    = result.Workload
	Rejection   = result.Rejection
	Unseen      = result.Unseen
	Cause       = result.Cause
	Detail      = result.Detail
	Amount      = result.Amount
	PodHistory  = result.PodHistory
	NodeHistory = result.NodeHistory
	Level       = result.Level
	Books       = result.Books
	Entry       = result.Entry
	Policy      = result.Policy
)

// The policies, and the causes of a rejection.
const (
	Recorded            = result.Recorded
	Stock               = result.Stock
	Plugin              = result.Plugin
	Gate                = result.Gate
	CauseStaticPod      = result.CauseStaticPod
	CauseDaemonSetPod   = result.CauseDaemonSetPod
	CauseOtherScheduler = result.CauseOtherScheduler
	CauseNodeName       = result.CauseNodeName
	CauseOverhead       = result.CauseOverhead
	CauseResize         = result.CauseResize
	CauseForgottenPort  = result.CauseForgottenPort
)
