package admission

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/version"
)

var (
	// builtOn is the release of Kubernetes that this module imports.
	builtOn = version.MajorMinor(1, 37)
	// The rules were compared with the kubelets of these releases, and those between.
	oldestRead = version.MajorMinor(1, 29)
	newestRead = version.MajorMinor(1, 38)
)

// VersionWarning is empty for a kubelet whose admission code has been read for this package.
func VersionWarning(kubeletVersion string) string {
	kubelet := versionOf(kubeletVersion)
	nearest := version.MajorMinor(kubelet.Major(), kubelet.Minor())
	switch {
	case nearest.LessThan(oldestRead):
		nearest = oldestRead
	case nearest.GreaterThan(newestRead):
		nearest = newestRead
	default:
		return ""
	}
	return fmt.Sprintf("preadmit knows the kubelets of %s to %s, so it judges those of %d.%d by the rules of %s, and may miss a rejection",
		oldestRead, newestRead, kubelet.Major(), kubelet.Minor(), nearest)
}

// versionOf parses a kubelet's version. One that is unreadable or v0.0.0, as in
// a build from source, is taken to be builtOn.
func versionOf(text string) *version.Version {
	if v, err := version.ParseGeneric(text); err == nil && v.Major() > 0 {
		return v
	}
	return builtOn
}
