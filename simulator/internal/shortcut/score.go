package shortcut

import (
	"slices"

	"github.com/cespare/xxhash/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
)

// Ties is one cycle's luck, which orders equally scored nodes.
type Ties uint64

// Rank is higher for the node that wins.
func (t Ties) Rank(nodeName string) int { return t.rank(xxhash.Sum64String(nodeName)) }

func (t Ties) rank(nameHash uint64) int { return int((nameHash ^ uint64(t)) >> 1) }

func (y *cycle) best(ties Ties) (string, error) {
	infos := y.infos[:0]
	for _, n := range y.feasible {
		infos = append(infos, n.NodeInfo)
	}
	y.infos, y.totals = infos, zeroed(y.totals, len(infos))
	score := y.scoreInFramework
	if y.hasScorers && y.memo != nil {
		score = y.scoreInHand
	}
	if status := score(); !status.IsSuccess() {
		return "", status.AsError()
	}
	best, top := y.feasible[0], y.totals[0]
	for i, total := range y.totals {
		if n := y.feasible[i]; total > top || total == top && ties.rank(n.nameHash) > ties.rank(best.nameHash) {
			best, top = n, total
		}
	}
	return best.name, nil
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
	if status := y.addRemembered(); !status.IsSuccess() {
		return status
	}
	skipped, status := y.preScore(y.state, func(name string) bool { return !isLocalScorer(name) && name != names.PodTopologySpread })
	for i := 0; i < len(y.scorers) && status.IsSuccess(); i++ {
		switch s := y.scorers[i]; {
		case isLocalScorer(s.name) || slices.Contains(skipped, s.name):
		case s.name == names.PodTopologySpread:
			status = y.addSpreading(s.weight)
		case (s.name == names.VolumeBinding || s.name == names.DynamicResources) && y.state.GetSkipFilterPlugins().Has(s.name):
			// The pod has no claim, so every node scores 0.
		case s.name == names.ImageLocality && !slices.ContainsFunc(y.feasible, func(n *node) bool { return n.hasImages }):
		default:
			status = y.add(s, y.state, func(n *node) (int64, *fwk.Status) { return s.Score(y.ctx, y.state, y.pod, n.NodeInfo) })
		}
	}
	return status
}

// preScore runs some of the plugins, and names those that have nothing to say.
func (y *cycle) preScore(state fwk.CycleState, wanted func(name string) bool) (skipped []string, _ *fwk.Status) {
	for _, plugin := range y.preScorers {
		if !wanted(plugin.Name()) {
			continue
		}
		if status := plugin.PreScore(y.ctx, state, y.pod, y.infos); status.IsSkip() {
			skipped = append(skipped, plugin.Name())
		} else if !status.IsSuccess() {
			return nil, status
		}
	}
	return skipped, nil
}

// addRemembered adds the node-local plugins' scores.
func (y *cycle) addRemembered() *fwk.Status {
	m := y.memo
	if m.preScored == nil {
		state := framework.NewCycleState()
		skipped, status := y.preScore(state, isLocalScorer)
		if !status.IsSuccess() {
			return status
		}
		m.preScored, m.scorers = state, slices.DeleteFunc(slices.Clone(y.scorers), func(s scorer) bool { return !isLocalScorer(s.name) || slices.Contains(skipped, s.name) })
	}
	first, differ := &m.verdicts[y.feasible[0].id], false
	for i, n := range y.feasible {
		v := &m.verdicts[n.id]
		if v.generation != n.generation { // it has nominees, so the framework judged it
			y.judgeAgain(v, n)
		}
		if !v.hasRoomScore {
			if status := y.scoreAgain(v, n); !status.IsSuccess() {
				return status
			}
		}
		y.totals[i], differ = v.roomScore, differ || v.objectScores != first.objectScores
	}
	for _, s := range m.scorers {
		if s.onObject < 0 || !differ { // equal scores stay equal when normalised
			continue
		}
		if status := y.add(s, m.preScored, func(n *node) (int64, *fwk.Status) { return int64(m.verdicts[n.id].objectScores[s.onObject]), nil }); !status.IsSuccess() {
			return status
		}
	}
	return nil
}

func (y *cycle) scoreAgain(v *verdict, n *node) *fwk.Status {
	v.roomScore = 0
	for _, s := range y.memo.scorers {
		if s.onObject >= 0 && v.hasObjectScores {
			continue
		}
		if v.fits && s.onRoom != nil {
			v.roomScore += s.weight * s.onRoom(&n.load, y.memo.size)
			continue
		}
		switch score, status := s.Score(y.ctx, y.memo.preScored, y.pod, n.NodeInfo); {
		case !status.IsSuccess():
			return status
		case s.onObject >= 0:
			v.objectScores[s.onObject] = int32(score)
		default:
			v.roomScore += s.weight * score
		}
	}
	v.hasObjectScores, v.hasRoomScore = true, true
	return nil
}

func (y *cycle) add(s scorer, state fwk.CycleState, scoreOf func(*node) (int64, *fwk.Status)) *fwk.Status {
	y.scores = y.scores[:0]
	for _, n := range y.feasible {
		score, status := scoreOf(n)
		if !status.IsSuccess() {
			return status
		}
		y.scores = append(y.scores, fwk.NodeScore{Name: n.name, Score: score})
	}
	if extensions := s.ScoreExtensions(); extensions != nil {
		if status := extensions.NormalizeScore(y.ctx, state, y.pod, y.scores); !status.IsSuccess() {
			return status
		}
	}
	for i := range y.scores {
		y.totals[i] += s.weight * y.scores[i].Score
	}
	return nil
}
