package feed

import (
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/preadmit/preadmit/pkg/admission"
)

func (f *Feed) onNode(e event[*v1.Node]) {
	node := e.object
	if e.gone {
		f.ledger.ForgetNode(node.Name, e.now)
		return
	}
	f.warnOfVersion(node)
	f.ledger.SetNode(node, e.at(lastReadyChange(node)))
}

// warnOfVersion warns once of each kubelet version whose rules we do not know.
func (f *Feed) warnOfVersion(node *v1.Node) {
	version := node.Status.NodeInfo.KubeletVersion
	if f.versions.Has(version) || admission.IsVirtual(node) {
		return
	}
	f.versions.Insert(version)
	if warning := admission.VersionWarning(version); warning != "" {
		f.options.Logger.Info("Warning: "+warning, "node", node.Name)
	}
}

// lastReadyChange is as near as the API comes to saying when a node became schedulable.
func lastReadyChange(node *v1.Node) metav1.Time {
	since := node.CreationTimestamp
	for _, condition := range node.Status.Conditions {
		if condition.Type == v1.NodeReady && since.Before(&condition.LastTransitionTime) {
			since = condition.LastTransitionTime
		}
	}
	return since
}
