package apiserver

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/preadmit/preadmit/internal/marks"
	"github.com/preadmit/preadmit/simulator/internal/engine"
)

// Webhook validates the writes that put a pod on a node or resize it there. It
// answers later, at the moment when the write would be stored.
type Webhook interface {
	ReviewBinding(pod *v1.Pod, node string, answer func(denial error))
	ReviewCreation(pod *v1.Pod, answer func(denial error))
	ReviewResize(resized *v1.Pod, answer func(denial error))
	// Parks reports whether a new pod, which has been through admission, gets preadmit's scheduling gate.
	Parks(pod *v1.Pod) bool
}

// ReviewBinding comes before Bind. Without a webhook it answers at once.
func (s *Server) ReviewBinding(pod *v1.Pod, node string, answer func(denial error)) {
	if pod = s.Pods.Current(pod); s.Webhook == nil || pod == nil {
		answer(nil)
	} else {
		s.Webhook.ReviewBinding(pod, node, answer)
	}
}

// SubmitPod is CreatePod through every webhook.
func (s *Server) SubmitPod(pod *v1.Pod, done func(error)) {
	switch took, err := s.callMutators(pod); {
	case err != nil:
		s.engine.After(took, func() { done(err) }).Idle = true
	case took > 0:
		s.engine.After(took, func() { s.validateAndCreate(pod, done) })
	default:
		s.validateAndCreate(pod, done)
	}
}

func (s *Server) validateAndCreate(pod *v1.Pod, done func(error)) {
	if err := s.preparePod(pod); err != nil {
		done(err)
		return
	}
	if s.Webhook == nil || pod.Spec.NodeName == "" {
		s.create(pod)
		done(nil)
		return
	}
	if pod.UID == "" {
		s.revision++
		pod.UID = types.UID(fmt.Sprintf("uid-%09d", s.revision))
	}
	s.Webhook.ReviewCreation(pod, func(denial error) {
		if denial != nil {
			done(fmt.Errorf("%w: %w", ErrRefused, denial))
			return
		}
		put(s, &s.Pods, pod)
		done(nil)
	})
}

// create stores an admitted pod, parked if the webhook says so.
func (s *Server) create(pod *v1.Pod) {
	if s.Webhook != nil && s.Webhook.Parks(pod) {
		pod.Spec.SchedulingGates = append(slices.Clip(pod.Spec.SchedulingGates), v1.PodSchedulingGate{Name: marks.ParkingGate})
		pod.Status.Conditions = []v1.PodCondition{{Type: v1.PodScheduled, Status: v1.ConditionFalse, Reason: v1.PodReasonSchedulingGated}}
	}
	put(s, &s.Pods, pod)
}

// ResizePod stores a pod's new resources, through the webhook.
func (s *Server) ResizePod(resized *v1.Pod) {
	store := func(error) {
		if current := s.Pods.Current(resized); current != nil {
			changed := *current
			changed.Spec, changed.Spec.NodeName, changed.Generation = resized.Spec, current.Spec.NodeName, current.Generation+1
			put(s, &s.Pods, &changed)
		}
	}
	if s.Webhook == nil || resized.Spec.NodeName == "" {
		store(nil)
		return
	}
	resized.Generation = s.Pods.Get(engine.KeyOf(resized)).Generation + 1
	s.Webhook.ReviewResize(resized, store)
}
