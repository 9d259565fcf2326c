package feed

import (
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
)

// onPod takes a whole pod, or a BoundPod from a slim informer.
func (f *Feed) onPod(e event[metav1.Object]) {
	uid := e.object.GetUID()
	pod, isWhole := e.object.(*v1.Pod)
	isTerminal := isWhole && podutil.IsPodTerminal(pod)
	at := e.at(e.object.GetCreationTimestamp())
	switch {
	case e.gone && !isTerminal && e.object.GetDeletionTimestamp() == nil:
		// The watch selects only live pods, so one that fails seems to be deleted.
		f.ledger.LosePod(uid, e.now)
	case e.gone || isTerminal:
		f.ledger.ForgetPod(uid, e.now)
	case isWhole:
		f.ledger.SetPod(pod, at)
	default:
		f.ledger.SetResident(e.object.(*BoundPod).resident, at)
	}
}
