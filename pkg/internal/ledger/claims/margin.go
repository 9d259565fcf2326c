package claims

// A margin is room that the operator keeps for DaemonSet and critical pods.
//
// Bound: none. It is a setting, and nothing is waited for.

import (
	"time"

	"github.com/preadmit/preadmit/pkg/admission"
)

func margin(s Scene) []Claim {
	room := s.Kubelets.Margin(s.Node.Object)
	if len(room) == 0 {
		return nil
	}
	never := time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)
	return []Claim{{Holder: "the declared margin", Room: admission.Room(room), Why: UnlessExempt(Margin), Until: never}}
}
