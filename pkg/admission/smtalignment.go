package admission

import (
	"fmt"

	"github.com/preadmit/preadmit/internal/causes"
)

const reasonSMT = "SMTAlignmentError"

var smtRule = Rule{
	Reason:    reasonSMT,
	Handler:   "cpumanager.staticPolicy",
	Pattern:   `smt alignment error` + restOfLine,
	Cause:     causes.Alignment,
	Remedy:    askForWholeCores,
	KnownFrom: "your settings",
	check:     checkSMTAlignment,
	blame:     blameManagers,
}

// checkSMTAlignment mirrors the static CPU policy's full-pcpus-only option.
func checkSMTAlignment(k *Kubelet, needs *Needs) *Rejection {
	if k.CPUGroup < 2 || needs.aligned == nil {
		return nil
	}
	for _, container := range needs.aligned.containers {
		if cpus := container.cpus(); cpus%k.CPUGroup != 0 {
			return &Rejection{
				Reason:  reasonSMT,
				message: fmt.Sprintf("SMT Alignment Error: requested %d cpus not multiple cpus per core = %d", cpus, k.CPUGroup),
			}
		}
	}
	return nil
}
