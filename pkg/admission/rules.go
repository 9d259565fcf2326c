package admission

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
)

// Rule is all that preadmit knows of one way in which a kubelet rejects a pod.
// The plugin, the gate, explain, check and the table in the docs all read it.
type Rule struct {
	// Reason is the pod's status.reason, and Handler the upstream code that gives it.
	Reason, Handler string
	// Pattern finds the message in lower-case text. A space stands for any white space.
	Pattern string
	// Since is the first kubelet that has the rule, or nil if every supported one does.
	Since *version.Version
	// Cause is explain's name for it, and Remedy what an operator can do.
	Cause, Remedy string
	// KnownFrom says how it is predicted. It is empty if only a rejection shows it.
	KnownFrom string

	// concerns picks the pods that a healthy kubelet might reject by this rule.
	concerns func(*v1.Pod) bool
	// check is nil for a rule about room, and for one that cannot be predicted.
	check func(*Kubelet, *Needs) *Rejection
	// blame reads a rejection. If it is nil, the API showed the cause and one side was behind.
	blame func(message string, needs *Needs) (Finding, Trait)
}

// rules are in the kubelet's order. Of two whose patterns match one message, the narrower is first.
var rules = []Rule{
	pressureRule, sysctlRule, topologyRule, smtRule, sharedPoolRule, exclusiveRule, deviceRule,
	nodeInfoRule, osLabelRule, osFieldRule, supplementalGroupsRule, noVictimRule, fitRule, affinityRule, taintRule, hostPortRule,
	appArmorRule, podLevelRule, securityProfileOCIRule, declaredFeaturesRule, shutdownRule, volumeLimitRule,
}

// Rules returns every rule, in the kubelet's order.
func Rules() []Rule { return slices.Clone(rules) }

// restOfLine takes in the end of a line, up to the quote that closes a field in a log.
const restOfLine = `(?:[^\n"]|"[^\s"=]+")*`

// Remedies that several rules share.
const (
	selectCapableNodes = "Send the pod only to nodes that support this feature, or stop using the feature in the pod."
	askForWholeCores   = "Ask for whole cores, and for no more than one NUMA zone has."
)

// Expression returns Pattern as a regular expression.
func (r Rule) Expression() string { return strings.ReplaceAll(r.Pattern, " ", `\s+`) }

// always blames the same set of pods, whatever the message says.
func always(finding Finding, kind TraitKind) func(string, *Needs) (Finding, Trait) {
	return func(_ string, needs *Needs) (Finding, Trait) { return finding, needs.trait(kind) }
}

// blame takes a reason that no rule has to be a lasting fault of the node.
func blame(reason, message string, needs *Needs) (Finding, Trait) {
	switch i := slices.IndexFunc(rules, func(r Rule) bool { return r.Reason == reason }); {
	case i < 0:
		return Lack, needs.trait(TraitController)
	case rules[i].blame == nil:
		return Staleness, needs.trait(TraitController)
	default:
		return rules[i].blame(message, needs)
	}
}
