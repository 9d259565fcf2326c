package reconcile

// Karpenter has one annotation against both consolidation and drift. So we read
// a kept node's NodeClaim, and let the node go once Karpenter wants to replace it.

import (
	"context"
	"encoding/json"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// drift is what a NodeClaim said at one time.
type drift struct {
	at      time.Time
	drifted bool
}

// withoutDrifted reads each NodeClaim once for every list of the Jobs.
func (w *Writer) withoutDrifted(ctx context.Context, wanted []StandIn, now time.Time) (kept []StandIn, _ error) {
	known := map[string]drift{}
	for _, standIn := range wanted {
		last := w.jobs.drift[standIn.NodeClaim]
		if standIn.NodeClaim != "" && last.at.Before(w.jobs.listedAt) && w.jobs.requests < mostJobRequests {
			drifted, err := w.isDrifted(ctx, standIn.NodeClaim)
			if err != nil {
				return nil, err
			}
			last = drift{at: now, drifted: drifted}
		}
		known[standIn.NodeClaim] = last
		if !last.drifted {
			kept = append(kept, standIn)
		}
	}
	w.jobs.drift = known
	return kept, nil
}

// isDrifted is true if we may not look, since a keep could then block an upgrade for good.
func (w *Writer) isDrifted(ctx context.Context, name string) (bool, error) {
	w.jobs.requests++
	client := w.Client.Discovery().RESTClient()
	if client == nil {
		return false, nil // a simulated cluster has no NodeClaims
	}
	request := client.Get().AbsPath("/apis/karpenter.sh/v1/nodeclaims", name)
	body, err := request.SetHeader("Accept", "application/json").DoRaw(ctx)
	if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
		return true, nil
	}
	if err != nil {
		return false, err
	}
	var claim struct {
		Status struct{ Conditions []metav1.Condition }
	}
	err = json.Unmarshal(body, &claim)
	return meta.IsStatusConditionTrue(claim.Status.Conditions, "Drifted"), err
}
