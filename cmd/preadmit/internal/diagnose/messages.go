package diagnose

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// phrase is a message that says what happened, wherever it stands.
type phrase struct {
	// pattern is matched against text in lower case, and may span folded lines.
	pattern   *regexp.Regexp
	reason    string
	cause     Cause
	admission bool
}

func words(pattern string) *regexp.Regexp {
	return regexp.MustCompile(strings.ReplaceAll(pattern, " ", `\s+`))
}

// rest takes in the end of a line, up to the quote that closes a field.
const rest = `(?:[^\n"]|"[^\s"=]+")*`

var outOf = words(`didn'?'?t have enough resource:\s*([^\s,]+),\s*requested:\s*(\d+),\s*used:\s*(\d+),\s*capacity:\s*(\d+)`)

// phrases has the narrower of two that can match one message first.
var phrases = []phrase{
	{words(`unexpected error while attempting to recover from admission failure` + rest), "UnexpectedAdmissionError", NoVictim, true},
	{outOf, "", Race, true},
	{words(`node had condition:\s*\[[^\]]*\]`), "Evicted", Pressure, true},
	{words(`forbidden sysctl:\s*\S+ not \w+(?: with host \w+ enabled)?`), "SysctlForbidden", Sysctl, true},
	{words(`failed to admit pod as the os field` + rest), "PodOSNotSupported", OperatingSystem, true},
	{words(`failed to admit pod as the \W?kubernetes.io/os` + rest), "PodOSSelectorNodeLabelDoesNotMatch", OperatingSystem, true},
	{words(`supplementalgroupspolicy=strict is not supported` + rest), "SupplementalGroupsPolicyNotSupported", Unsupported, true},
	{words(`cannot enforce apparmor` + rest), "AppArmor", Unsupported, true},
	{words(`podlevelresources feature gate is disabled`), "PodLevelResourcesNotSupported", Unsupported, true},
	{words(`pod-level resources are not supported` + rest), "PodLevelResourcesNotSupported", Unsupported, true},
	{words(`pod requires node features that` + rest), "PodFeatureUnsupported", Unsupported, true},
	{words(`predicate (?:nodeaffinity|matchnodeselector) failed` + rest), "NodeAffinity", NodeChanged, true},
	{words(`predicate (?:tainttoleration|podtoleratesnodetaints) failed` + rest), "TaintToleration", NodeChanged, true},
	{words(`predicate (?:nodeports|podfitshostports) failed` + rest), "NodePorts", HostPort, true},
	{words(`resources cannot be allocated with topology locality`), "TopologyAffinityError", Alignment, true},
	{words(`smt alignment error` + rest), "SMTAlignmentError", Alignment, true},
	{words(`allocate failed due to (?:not enough cpus|\[memorymanager\])` + rest), "UnexpectedAdmissionError", Alignment, true},
	{words(`allocate failed due to(?:[^"]{0,300}?which is unexpected|` + rest + `)`), "UnexpectedAdmissionError", Device, true},
	{words(`update plugin resources failed due to` + rest), "UnexpectedAdmissionError", Device, true},
	{words(`rejected as the node is shutting down`), "NodeShutdown", Shutdown, true},
	{words(`node is in progress of shutting down` + rest), "NodeShutdown", Shutdown, true},
	{words(`node has reached its volume attachment limit`), "VolumeAttachmentLimitExceeded", VolumeLimit, true},
	{words(`kubelet cannot get node info`), "InvalidNodeInfo", Unknown, true},

	{words(`node was low on resource` + rest), "Evicted", Eviction, false},
	{words(`ephemeral local storage usage exceeds` + rest), "Evicted", Eviction, false},
	{words(`exceeded its local ephemeral storage limit` + rest), "Evicted", Eviction, false},
	{words(`usage of emptydir volume` + rest), "Evicted", Eviction, false},
	{words(`preempted in order to admit critical pod`), "Preempting", KubeletPreemption, false},
	{words(`admission webhook \S+ denied the request` + rest), "FailedCreate", WebhookRefusal, false},
	{words(`failed calling webhook` + rest), "FailedCreate", WebhookRefusal, false},
	{words(`pods \S+ is forbidden:` + rest), "FailedCreate", APIRefusal, false},
	{words(`error creating:` + rest), "FailedCreate", APIRefusal, false},
	{words(`0/\d+ nodes are available:` + rest), "FailedScheduling", Unschedulable, false},
}

// lower keeps every offset, which strings.ToLower does not.
func lower(text string) string {
	bytes := []byte(text)
	for i, c := range bytes {
		if 'A' <= c && c <= 'Z' {
			bytes[i] = c + 'a' - 'A'
		}
	}
	return string(bytes)
}

func phraseIn(message string) *phrase {
	message = lower(message)
	if i := slices.IndexFunc(phrases, func(p phrase) bool { return p.pattern.MatchString(message) }); i >= 0 {
		return &phrases[i]
	}
	return nil
}

// olderReasons are those that kubelets once gave, and statuses that are no reason.
var olderReasons = map[string]phrase{
	"matchnodeselector":       {reason: "NodeAffinity", cause: NodeChanged, admission: true},
	"podfitshostports":        {reason: "NodePorts", cause: HostPort, admission: true},
	"topology affinity error": {reason: "TopologyAffinityError", cause: Alignment, admission: true},
	"emptypodsharedpoolerror": {reason: "EmptyPodSharedPoolError", cause: Alignment, admission: true},
	// Each of these has several causes, which only a message tells apart.
	"unexpectedadmissionerror": {reason: "UnexpectedAdmissionError", cause: Device, admission: true},
	"evicted":                  {reason: "Evicted", cause: Eviction},
	"oomkilled":                {reason: "OOMKilled", cause: OutOfMemoryKill},
	"crashloopbackoff":         {reason: "CrashLoopBackOff", cause: CrashLoop},
}

// phraseFor reads a bare reason, such as the STATUS column's. It is nil for one that is no trouble.
func phraseFor(reason string) *phrase {
	reason = strings.TrimPrefix(lower(reason), "init:")
	if name, ok := strings.CutPrefix(reason, "outof"); ok && name != "" {
		return &phrase{reason: "OutOf" + name, cause: Race, admission: true}
	}
	if p, ok := olderReasons[reason]; ok {
		return &p
	}
	if i := slices.IndexFunc(phrases, func(p phrase) bool { return p.reason != "" && lower(p.reason) == reason }); i >= 0 {
		return &phrases[i]
	}
	return nil
}

// classify prefers the message, which tells apart what one reason covers. It is nil for no trouble.
func classify(reason, message string) *phrase {
	p := phraseIn(message)
	if match := outOf.FindStringSubmatch(lower(message)); p != nil && p.reason == "" {
		return &phrase{reason: "OutOf" + match[1], cause: Race, admission: true}
	}
	if p = cmp.Or(p, phraseFor(reason)); p == nil && strings.HasPrefix(lower(message), "pod was rejected") {
		return &phrase{reason: reason, cause: Unknown, admission: true}
	}
	return p
}
