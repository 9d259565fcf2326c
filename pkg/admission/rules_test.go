package admission_test

import (
	"regexp"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/preadmit/preadmit/pkg/admission"
)

// These are the words of upstream's handlers.
var messages = map[string]string{
	"Evicted":                       "The node had condition: [DiskPressure]. ",
	"SysctlForbidden":               `forbidden sysctl: "net.core.somaxconn" not allowlisted`,
	"OutOf":                         "Node didn't have enough resource: cpu, requested: 1, used: 2, capacity: 2",
	"NodeShutdown":                  "Pod was rejected as the node is shutting down.",
	"SecurityProfileOCIUnsupported": "The container runtime does not support seccomp profiles of type OCI",
}

func TestEveryRuleIsComplete(t *testing.T) {
	for _, rule := range admission.Rules() {
		if rule.Reason == "" || rule.Handler == "" || rule.Cause == "" || rule.Remedy == "" {
			t.Errorf("a field is missing from %+v", rule)
		}
		pattern := regexp.MustCompile(rule.Expression())
		for reason, message := range messages {
			if matches := rule.Pattern != "" && pattern.MatchString(strings.ToLower(message)); matches != (reason == rule.Reason) {
				t.Errorf("the pattern of %s on %q gives %t", rule.Reason, message, matches)
			}
		}
	}
}

func TestAnOCIProfileNeedsAKubeletThatDeclaresIt(t *testing.T) {
	profile := &v1.SeccompProfile{Type: "OCI"}
	for _, spec := range []v1.PodSpec{
		{SecurityContext: &v1.PodSecurityContext{SeccompProfile: profile}},
		{InitContainers: []v1.Container{{SecurityContext: &v1.SecurityContext{SeccompProfile: profile}}}},
	} {
		needs := admission.NeedsOf(&v1.Pod{Spec: spec})
		if needs.IsOrdinary() || needs.Shape() == admission.NeedsOf(&v1.Pod{}).Shape() {
			t.Error("the pod passes for any other")
		}
		for _, c := range []struct {
			version  string
			declared []string
			rejected bool
		}{{"v1.38.0", nil, true}, {"v1.38.0", []string{"SecurityProfileOCI"}, false}, {"v1.37.2", nil, false}} {
			kubelet := admission.NewKubelet(&v1.Node{Status: v1.NodeStatus{NodeInfo: v1.NodeSystemInfo{KubeletVersion: c.version}, DeclaredFeatures: c.declared}}, admission.Settings{})
			if r := kubelet.Check(needs); (r != nil) != c.rejected || r != nil && r.Message() != messages[r.Reason] {
				t.Errorf("%+v gives %+v", c, r)
			}
			if r := kubelet.Check(admission.NeedsOf(&v1.Pod{})); r != nil {
				t.Errorf("%+v rejects an ordinary pod with %s", c, r.Reason)
			}
		}
	}
}
