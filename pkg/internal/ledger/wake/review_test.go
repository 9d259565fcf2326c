package wake

import (
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/preadmit/preadmit/pkg/admission"
	"github.com/preadmit/preadmit/pkg/internal/ledger/claims"
	"github.com/preadmit/preadmit/pkg/internal/ledger/judge"
	"github.com/preadmit/preadmit/pkg/internal/ledger/state"
)

// waiting returns a set with one pod, whose one refusal is due to be judged again.
func waiting(cause claims.Cause) (*Waits, Review) {
	pod := &v1.Pod{}
	pod.UID = "web"
	ws := New()
	ws.waits[pod.UID] = &wait{
		candidate: judge.NewCandidate(pod, admission.NewPod(pod), false),
		refusals:  []refusal{{node: &state.Node{Name: "n"}, cause: cause}},
		held:      cause.IsHold(),
	}
	return ws, Review{
		Now:     time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC),
		Exists:  func(types.UID) bool { return true },
		Refresh: func(c *judge.Candidate) *judge.Candidate { return c },
	}
}

func TestAWakeSaysWhy(t *testing.T) {
	for _, test := range []struct {
		was, is claims.Cause
		gone    bool
		want    Reason
	}{
		{was: claims.Owed, is: claims.None, want: RefusalEnded},
		{was: claims.Settling, is: claims.Occupied, want: RefusalChanged},
		{was: claims.Occupied, is: claims.Settling, want: RefusalChanged},
		{was: claims.Owed, is: claims.Owed, gone: true, want: PodUnknown},
	} {
		ws, review := waiting(test.was)
		review.Exists = func(types.UID) bool { return !test.gone }
		review.Judge = func(*judge.Candidate, string) *judge.Refusal {
			if test.is == claims.None {
				return nil
			}
			return &judge.Refusal{Cause: test.is}
		}
		if got := ws.Due(review); len(got) != 1 || got[0].Reason != test.want {
			t.Errorf("got %+v, want %s", got, test.want)
		}
	}
}

// The plugin's timer can ring again while a slow review is still judging.
func TestOfTwoReviewsThatOverlapOnlyOneWakesThePod(t *testing.T) {
	ws, second := waiting(claims.Owed)
	second.Judge = func(*judge.Candidate, string) *judge.Refusal { return nil }
	var wokenBySecond []Wake
	first := second
	first.Judge = func(*judge.Candidate, string) *judge.Refusal {
		wokenBySecond = ws.Due(second)
		return nil
	}
	wokenByFirst := ws.Due(first)
	if len(wokenByFirst) != 0 || len(wokenBySecond) != 1 {
		t.Errorf("the first woke %+v, and the second %+v", wokenByFirst, wokenBySecond)
	}
}
