package gate

import (
	"sync"
	"time"

	"github.com/preadmit/preadmit/pkg/internal/ledger"
	"github.com/preadmit/preadmit/pkg/internal/ledger/survey"
	"github.com/preadmit/preadmit/pkg/internal/waiting"
)

// A survey is used for surveyAge, and for longer in a large cluster, where it takes longer to make.
const (
	surveyAge        = 50 * time.Millisecond
	surveyAgePerNode = 200 * time.Microsecond
)

// surveys shares one survey of every node among the questions of a moment. It is safe for concurrent use.
type surveys struct {
	ledger *ledger.Ledger

	mu      sync.Mutex
	last    *survey.Survey
	expires time.Time
}

func (s *surveys) recent(now time.Time) *survey.Survey {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !now.Before(s.expires) {
		s.last = s.ledger.Survey(now)
		s.expires = now.Add(surveyAge + time.Duration(s.last.Size())*surveyAgePerNode)
	}
	return s.last
}

// assumptions is a survey that also counts the pods which one round has sent to nodes,
// so that two pods are not sent to room for one. Most rounds need no survey, so it is made on demand.
type assumptions struct {
	surveys *surveys
	now     time.Time
	made    *survey.Survey
	// uncounted has those that were assumed since the survey was last asked for.
	uncounted []assumption
}

type assumption struct {
	pod  *waiting.Pod
	node string
}

func (a *assumptions) assume(pod *waiting.Pod, nodeName string) {
	a.uncounted = append(a.uncounted, assumption{pod: pod, node: nodeName})
}

func (a *assumptions) survey() *survey.Survey {
	if a.made == nil {
		a.made = a.surveys.recent(a.now).Clone()
	}
	for _, assumed := range a.uncounted {
		a.made.Assume(assumed.pod.Surveyed(), assumed.node)
	}
	a.uncounted = nil
	return a.made
}
