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
		infos = append(infos, n.info)
	}
	y.infos, y.totals = infos, append(y.totals[:0], make([]int64, len(infos))...)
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
	var skipped []string
	isNew := y.memo.preScored == nil
	if isNew {
		y.memo.preScored = framework.NewCycleState()
	}
	for _, plugin := range y.preScorers {
		local, state := slices.Index(localScorers[:], plugin.Name()), y.state
		if local >= 0 {
			state = y.memo.preScored
		}
		if local >= 0 && !isNew || counted && plugin.Name() == names.PodTopologySpread {
			continue
		}
		switch status := plugin.PreScore(y.ctx, state, y.pod, y.infos); {
		case status.IsSkip() && local >= 0:
			y.memo.skipped[local] = true
		case status.IsSkip():
			skipped = append(skipped, plugin.Name())
		case !status.IsSuccess():
			y.memo.preScored = nil
			return status
		}
	}
	for _, s := range y.scorers {
		var status *fwk.Status
		switch {
		case slices.Contains(skipped, s.name) || s.local >= 0 && y.memo.skipped[s.local]:
		case s.local >= 0:
			status = y.addRemembered(s)
		case counted && s.name == names.PodTopologySpread:
			y.addSpreading(s.weight)
		case (s.name == names.VolumeBinding || s.name == names.DynamicResources) && y.state.GetSkipFilterPlugins().Has(s.name):
			// The pod has no claim, so every node scores 0.
		case s.name == names.ImageLocality && !slices.ContainsFunc(y.feasible, func(n *node) bool { return n.hasImages }):
		default:
			status = y.add(s, y.state)
		}
		if !status.IsSuccess() {
			return status
		}
	}
	return nil
}

func (y *cycle) addRemembered(s scorer) *fwk.Status {
	verdicts, bit, asIs, differ := y.memo.verdicts, uint8(1)<<s.local, s.ScoreExtensions() == nil, false
	first := &verdicts[y.feasible[0].id].scores[s.local]
	for i, n := range y.feasible {
		v := &verdicts[n.id]
		if v.scored&bit == 0 {
			score, status := s.Score(y.ctx, y.memo.preScored, y.pod, n.info)
			if !status.IsSuccess() {
				return status
			}
			v.scores[s.local], v.scored = int32(score), v.scored|bit
		}
		if differ = differ || v.scores[s.local] != *first; asIs {
			y.totals[i] += s.weight * int64(v.scores[s.local])
		}
	}
	if asIs || !differ { // equal scores stay equal when normalised
		return nil
	}
	return y.add(s, y.memo.preScored)
}

func (y *cycle) add(s scorer, state fwk.CycleState) *fwk.Status {
	y.scores = y.scores[:0]
	for _, n := range y.feasible {
		if s.local >= 0 {
			y.scores = append(y.scores, fwk.NodeScore{Name: n.name, Score: int64(y.memo.verdicts[n.id].scores[s.local])})
			continue
		}
		score, status := s.Score(y.ctx, state, y.pod, n.info)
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
