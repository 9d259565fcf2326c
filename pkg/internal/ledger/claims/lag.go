package claims

// A kubelet judges pods against its own watch of its node. So a pod waits if
// it fits only because a label has just changed, or a NoExecute taint has just gone.
//
// Bound: KubeletLag from the change.

import (
	"slices"

	"github.com/preadmit/preadmit/pkg/admission"
)

func kubeletLag(s Scene) (claims []Claim) {
	for _, old := range slices.Backward(s.Node.OldVersions) {
		claims = append(claims, Claim{
			Holder:  "the kubelet's copy of its node",
			Why:     UnlessExempt(KubeletLag),
			Until:   old.Until.Add(s.Args.KubeletLag.Duration),
			Rejects: func(a *Applicant) *admission.Rejection { return a.Needs.CheckPlacement(old.Node) },
		})
	}
	return claims
}
