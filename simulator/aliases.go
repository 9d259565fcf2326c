package simulator

import "github.com/preadmit/preadmit/simulator/result"

// The types of a replay's result. Package result describes each.
type (
	Policy      = result.Policy
	Result      = result.Result
	Run         = result.Run
	Verdicts    = result.Verdicts
	Rejection   = result.Rejection
	Unseen      = result.Unseen
	Cause       = result.Cause
	Workload    = result.Workload
	Blocker     = result.Blocker
	Violation   = result.Violation
	Upgrade     = result.Upgrade
	Autoscaling = result.Autoscaling
	Detail      = result.Detail
	Amount      = result.Amount
	PodHistory  = result.PodHistory
	NodeHistory = result.NodeHistory
	Level       = result.Level
	Books       = result.Books
	Entry       = result.Entry
)

// The policies.
const (
	Recorded = result.Recorded
	Stock    = result.Stock
	Plugin   = result.Plugin
	Gate     = result.Gate
)

// The causes. docs/reference/causes.md describes each.
const (
	CauseStaticPod      = result.CauseStaticPod
	CauseDaemonSetPod   = result.CauseDaemonSetPod
	CauseOtherScheduler = result.CauseOtherScheduler
	CauseNodeName       = result.CauseNodeName
	CauseOverhead       = result.CauseOverhead
	CauseResize         = result.CauseResize
	CauseForgottenPort  = result.CauseForgottenPort
)
