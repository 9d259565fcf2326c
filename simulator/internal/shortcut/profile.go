package shortcut

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	fwk "k8s.io/kube-scheduler/framework"
	schedconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/utils/lru"

	"github.com/preadmit/preadmit/simulator/internal/apiserver"
)

// The node-local plugins read only a pod's shape and one node.
var (
	objectFilters = []string{names.NodeName, names.NodeUnschedulable, names.TaintToleration, names.NodeAffinity}
	roomFilters   = []string{names.NodePorts, names.NodeResourcesFit}
	objectScorers = [...]string{names.TaintToleration, names.NodeAffinity}
	roomScorers   = []string{names.NodeResourcesFit, names.NodeResourcesBalancedAllocation}
)

// profile is a framework with its plugins in hand. Where one is out of reach,
// the framework runs that whole phase.
type profile struct {
	framework.Framework
	percentage int
	memos      *lru.Cache
	// lastShape is that of lastSpec, which the next pod often shares.
	lastSpec  apiserver.SpecID
	lastShape string

	hasFilters, hasScorers bool
	preFilters             []preFilter
	// The filters are in their order: those that read only the Node, then those that read its pods too, and the rest.
	onObject, onRoom, later []fwk.FilterPlugin
	preScorers              []fwk.PreScorePlugin
	scorers                 []scorer
	spreading               spreading
}

type scorer struct {
	fwk.ScorePlugin
	name   string
	weight int64
	// onObject is its index in objectScorers, or -1.
	onObject int
	// onRoom stands for the plugin, or is nil.
	onRoom roomScore
}

func isLocalScorer(name string) bool {
	return slices.Contains(objectScorers[:], name) || slices.Contains(roomScorers, name)
}

func newProfile(ctx context.Context, f framework.Framework, configs []schedconfig.PluginConfig, c *census) (*profile, error) {
	p := &profile{Framework: f, memos: lru.New(mostShapes), hasFilters: true, hasScorers: true}
	args := map[string]runtime.Object{}
	for _, config := range configs {
		args[config.Name] = config.Args
	}
	spread, _ := args[names.PodTopologySpread].(*schedconfig.PodTopologySpreadArgs)
	p.spreading = newSpreading(spread, f.SharedInformerFactory())

	inHand, listed := map[string]fwk.Plugin{}, f.ListPlugins()
	for _, plugin := range f.EnqueueExtensions() {
		inHand[plugin.Name()] = plugin
	}
	// The framework does not hand these out. They keep no state, so a twin will do.
	for _, name := range []string{names.NodeResourcesBalancedAllocation, names.ImageLocality} {
		if slices.ContainsFunc(listed.Score.Enabled, func(p schedconfig.Plugin) bool { return p.Name == name }) {
			twin, err := plugins.NewInTreeRegistry()[name](ctx, args[name], f)
			if err != nil {
				return nil, err
			}
			inHand[name] = twin
		}
	}
	if inHand[names.InterPodAffinity] != nil {
		narrowed, err := newNarrowedAffinity(ctx, args[names.InterPodAffinity], f, c)
		if err != nil {
			return nil, err
		}
		inHand[names.InterPodAffinity] = narrowed
	}
	for _, enabled := range listed.PreFilter.Enabled {
		plugin, ok := inHand[enabled.Name].(fwk.PreFilterPlugin)
		p.hasFilters = p.hasFilters && ok
		p.preFilters = append(p.preFilters, preFilter{PreFilterPlugin: plugin, name: enabled.Name, readsSpec: slices.Contains(specPreFilters, enabled.Name)})
	}
	for _, enabled := range listed.Filter.Enabled {
		filter, ok := inHand[enabled.Name].(fwk.FilterPlugin)
		switch p.hasFilters = p.hasFilters && ok; {
		case len(p.later)+len(p.onRoom) == 0 && slices.Contains(objectFilters, enabled.Name):
			p.onObject = append(p.onObject, filter)
		case len(p.later) == 0 && slices.Contains(roomFilters, enabled.Name):
			p.onRoom = append(p.onRoom, filter)
		default:
			p.later = append(p.later, filter)
		}
	}
	for _, enabled := range listed.PreScore.Enabled {
		plugin, ok := inHand[enabled.Name].(fwk.PreScorePlugin)
		p.hasScorers, p.preScorers = p.hasScorers && ok, append(p.preScorers, plugin)
	}
	for _, enabled := range listed.Score.Enabled {
		plugin, ok := inHand[enabled.Name].(fwk.ScorePlugin)
		p.hasScorers = p.hasScorers && ok
		p.scorers = append(p.scorers, scorer{plugin, enabled.Name, int64(enabled.Weight), slices.Index(objectScorers[:], enabled.Name), roomScoreFor(args[enabled.Name])})
	}
	return p, nil
}
