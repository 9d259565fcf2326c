package feed

import (
	"time"

	"k8s.io/klog/v2"

	"github.com/preadmit/preadmit/pkg/internal/ledger/learn"
)

// decisions is the level of the lines about one pod, as in the plugin.
const decisions = 4

func (f *Feed) logRejection(failure learn.Failure) {
	f.loggerFor(failure).Info("Kubelet rejected pod", "message", failure.Message())
}

// logFact says what the ledger will do differently because of a rejection.
func (f *Feed) logFact(fact learn.Fact) {
	logger := f.loggerFor(fact.Failure)
	until := fact.Until.UTC().Format(time.RFC3339Nano)
	if fact.Resource != "" {
		logger.Info("Learned that node has unseen pods", "resource", string(fact.Resource), "amount", fact.Amount, "until", until)
		return
	}
	logger.Info("Learned to keep similar pods off node", "similar", fact.Trait.Describe(), "wholePool", fact.WholePool, "until", until)
}

func (f *Feed) loggerFor(failure learn.Failure) klog.Logger {
	pod := klog.KRef(failure.Name.Namespace, failure.Name.Name)
	return f.options.Logger.V(decisions).WithValues("pod", pod, "node", klog.KRef("", failure.Node), "reason", failure.Reason)
}
