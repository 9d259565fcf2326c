package shortcut

import (
	"slices"

	"github.com/cespare/xxhash/v2"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
)

// Ties is one cycle's luck, which orders equally scored nodes.
type Ties uint64

// Rank is higher for the node that wins.
func (t Ties) Rank(nodeName string) int { return t.rank(xxhash.Sum64String(nodeName)) }

func (t Ties) rank(nameHash uint64) int { return int((nameHash ^ uint64(t)) >> 1) }

func (y *cycle) best(ties Ties) (string, error) {
	y.infos, y.totals = y.infos[:0], y.totals[:0]
	for _, n := range y.feasible {
		y.infos, y.totals = append(y.infos, n.info), append(y.totals, 0)
	}
	score := y.scoreInFramework
	if y.hasScorers && y.memo != nil {
		score = y.scoreInHand
	}
	if status := score(); !status.IsSuccess() {
		return "", status.AsError()
	}
	best := 0
	for i, total := range y.totals {
		if total > y.totals[best] || total == y.totals[best] && ties.rank(y.feasible[i].nameHash) > ties.rank(y.feasible[best].nameHash) {
			best = i
		}
	}
	return y.feasible[best].name, nil
}

func (y *cycle) scoreInFramework() *fwk.Status {
	if status := y.RunPreScorePlugins(y.ctx, y.state, y.pod, y.infos); !status.IsSuccess() {
		return status
	}
	scores, status := y.RunScorePlugins(y.ctx, y.state, y.pod, y.infos)
	for i := range scores {
		y.totals[i] = scores[i].TotalScore
	}
	return status
}

func (y *cycle) scoreInHand() *fwk.Status {
	counted := y.spreadsByDefault && len(y.pod.Spec.TopologySpreadConstraints) == 0
	skipped := sets.New[string]()
	for _, plugin := range y.preScorers {
		if counted && plugin.Name() == names.PodTopologySpread {
			continue
		}
		if status := plugin.PreScore(y.ctx, y.state, y.pod, y.infos); status.IsSkip() {
			skipped.Insert(plugin.Name())
		} else if !status.IsSuccess() {
			return status
		}
	}
	for _, s := range y.scorers {
		switch {
		case skipped.Has(s.name):
		case counted && s.name == names.PodTopologySpread:
			y.addSpreading(s.weight)
		case (s.name == names.VolumeBinding || s.name == names.DynamicResources) && y.state.GetSkipFilterPlugins().Has(s.name):
			// The pod has no claim, so every node scores 0.
		case s.name == names.ImageLocality && !slices.ContainsFunc(y.feasible, func(n *node) bool { return n.hasImages }):
		default:
			if status := y.add(s); !status.IsSuccess() {
				return status
			}
		}
	}
	return nil
}

func (y *cycle) add(s scorer) *fwk.Status {
	y.scores = slices.Grow(y.scores[:0], len(y.feasible))[:len(y.feasible)]
	for i, n := range y.feasible {
		v := &y.memo[n.id]
		if s.local >= 0 && v.scored&(1<<s.local) != 0 {
			y.scores[i] = fwk.NodeScore{Name: n.name, Score: int64(v.scores[s.local])}
			continue
		}
		score, status := s.Score(y.ctx, y.state, y.pod, n.info)
		if !status.IsSuccess() {
			return status
		}
		if y.scores[i] = (fwk.NodeScore{Name: n.name, Score: score}); s.local >= 0 {
			v.scores[s.local], v.scored = int32(score), v.scored|1<<s.local
		}
	}
	if extensions := s.ScoreExtensions(); extensions != nil {
		if status := extensions.NormalizeScore(y.ctx, y.state, y.pod, y.scores); !status.IsSuccess() {
			return status
		}
	}
	for i := range y.scores {
		y.totals[i] += s.weight * y.scores[i].Score
	}
	return nil
}
