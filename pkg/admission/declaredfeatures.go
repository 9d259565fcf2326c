package admission

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	ndf "k8s.io/component-helpers/nodedeclaredfeatures"
	"k8s.io/component-helpers/nodedeclaredfeatures/features"

	"github.com/preadmit/preadmit/internal/causes"
)

var declaredFeaturesRule = Rule{
	Reason:    "PodFeatureUnsupported",
	Handler:   "lifecycle.declaredFeaturesAdmitHandler",
	Since:     version.MajorMinor(1, 36),
	Pattern:   `pod requires node features that` + restOfLine,
	Cause:     causes.Unsupported,
	Remedy:    selectCapableNodes,
	KnownFrom: "the node's status.declaredFeatures",
	check:     checkDeclaredFeatures,
}

// checkDeclaredFeatures mirrors the declared features handler.
func checkDeclaredFeatures(k *Kubelet, needs *Needs) *Rejection {
	// A kubelet of 1.36 can have the check turned off, and then declares nothing.
	if k.version.Minor() == 36 && len(k.node.Status.DeclaredFeatures) == 0 {
		return nil
	}
	var missing []string
	for _, feature := range needs.features {
		if !slices.Contains(k.node.Status.DeclaredFeatures, feature) {
			missing = append(missing, feature)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	return &Rejection{
		Reason:  "PodFeatureUnsupported",
		message: "Pod requires node features that are not available: " + strings.Join(missing, ", "),
	}
}

// featuresOf leaves out a feature that newer kubelets no longer declare.
func featuresOf(pod *v1.Pod) (names []string) {
	info := &ndf.PodInfo{Spec: &pod.Spec, Status: &pod.Status}
	for _, feature := range features.AllFeatures {
		if feature.MaxVersion() == nil && feature.InferForScheduling(info) {
			names = append(names, feature.Name())
		}
	}
	slices.Sort(names)
	return names
}
