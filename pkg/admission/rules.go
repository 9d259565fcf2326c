package admission

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/preadmit/preadmit/internal/causes"
)

// Rule is all that preadmit knows of one way in which a kubelet rejects a pod.
// The plugin, the gate, explain, check and the table in the docs all read it.
type Rule struct {
	// Reason is the pod's status.reason.
	Reason string
	// Handler is the upstream code that gives it.
	Handler string
	// Pattern finds the message in lower-case text. A space stands for any white space.
	Pattern string
	// Since is the first kubelet that has the rule, or nil if every supported one does.
	Since *version.Version
	// Cause is what explain reports when it knows no more than the message.
	Cause causes.Cause
	// Remedy is what an operator can do.
	Remedy string
	// KnownFrom says how it is predicted. It is empty if only a rejection shows it.
	KnownFrom string

	// concerns picks the pods that a healthy kubelet might reject by this rule.
	concerns func(*v1.Pod) bool
	// check is nil for a rule about room, and for one that cannot be predicted.
	check func(*Kubelet, *Needs) *Rejection
	// blame says what a rejection shows, and which pods would fail alike. It is
	// nil where the API shows the cause, so that one side must have been behind.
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

// Reasons lists the reasons that the rules give, each once. Of those for a
// shortage, it has the ones for the resources that every node has.
func Reasons() []string {
	var reasons []string
	for _, key := range coreKeys {
		reasons = append(reasons, OutOfPrefix+string(key.name))
	}
	for _, rule := range rules {
		if rule.Reason != OutOfPrefix && !slices.Contains(reasons, rule.Reason) {
			reasons = append(reasons, rule.Reason)
		}
	}
	return reasons
}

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

// blame asks the first rule that has the reason. An unknown reason is taken
// for a lasting fault of the node.
func blame(reason, message string, needs *Needs) (Finding, Trait) {
	i := slices.IndexFunc(rules, func(r Rule) bool { return r.Reason == reason })
	switch {
	case i < 0:
		return Lack, needs.trait(TraitController)
	case rules[i].blame == nil:
		return Staleness, needs.trait(TraitController)
	default:
		return rules[i].blame(message, needs)
	}
}
