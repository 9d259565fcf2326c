package gate

// A scheduling gate can be added only when a pod is created, which takes a mutating
// webhook. Its configuration is empty until some workload can run nowhere, and then
// matches just that workload's pods. So no other creation ever waits for us.

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"

	"github.com/preadmit/preadmit/internal/marks"
)

// longestUID is well beyond a UUID. Anyone who creates a pod can make up its owner's UID.
const longestUID = 64

// parkingHook is the gate's MutatingWebhookConfiguration. It is safe for concurrent use.
type parkingHook struct {
	*settings
	client kubernetes.Interface

	mu          sync.Mutex
	controllers []types.UID
}

// show has the API server ask about the new pods of just these controllers.
func (p *parkingHook) show(ctx context.Context, controllers []types.UID) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.controllers) == 0 && len(controllers) > 0 && p.parkingRights != "" {
		if err := retainRights(ctx, p.client, p.namespace, p.parkingRights); err != nil {
			return err
		}
	}
	p.controllers = controllers
	return p.write(ctx)
}

// refresh passes on a change to the validating webhook, such as a new CA.
func (p *parkingHook) refresh(ctx context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.controllers) == 0 {
		return nil
	}
	return p.write(ctx)
}

// forget ends a term as the leader.
func (p *parkingHook) forget() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.controllers = nil
}

func (p *parkingHook) write(ctx context.Context) error {
	wanted, err := p.webhooks(ctx)
	if err != nil {
		return err
	}
	configurations := p.client.AdmissionregistrationV1().MutatingWebhookConfigurations()
	existing, err := configurations.Get(ctx, p.name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err) && len(wanted) == 0:
		return nil
	case apierrors.IsNotFound(err) && !p.local:
		klog.InfoS("No pod is parked, because the MutatingWebhookConfiguration is missing", "name", p.name)
		return nil
	case apierrors.IsNotFound(err):
		_, err = configurations.Create(ctx, &admissionv1.MutatingWebhookConfiguration{ObjectMeta: localMeta(p.name), Webhooks: wanted}, metav1.CreateOptions{})
	case err != nil:
	case p.local && existing.Labels[localLabel] == "":
		err = errInstalled(p.name)
	case !slices.EqualFunc(existing.Webhooks, wanted, callAlike):
		existing.Webhooks = wanted
		_, err = configurations.Update(ctx, existing, metav1.UpdateOptions{FieldManager: fieldManager})
	}
	return err
}

// callAlike leaves out the fields that never change, some of which the API server fills in.
func callAlike(a, b admissionv1.MutatingWebhook) bool {
	same := equality.Semantic.DeepEqual
	return same(a.ClientConfig, b.ClientConfig) && same(a.NamespaceSelector, b.NamespaceSelector) && same(a.MatchConditions, b.MatchConditions)
}

// webhooks returns one that is called as the bindings' webhook is, or none.
func (p *parkingHook) webhooks(ctx context.Context) ([]admissionv1.MutatingWebhook, error) {
	if len(p.controllers) == 0 {
		return nil, nil
	}
	validating, err := p.client.AdmissionregistrationV1().ValidatingWebhookConfigurations().Get(ctx, p.name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil // the operator has turned the gate off
	}
	if err != nil || len(validating.Webhooks) == 0 {
		return nil, err
	}
	bindings := validating.Webhooks[0]
	return []admissionv1.MutatingWebhook{{
		Name: "parking.preadmit.io", ClientConfig: bindings.ClientConfig, NamespaceSelector: bindings.NamespaceSelector,
		Rules:           []admissionv1.RuleWithOperations{podRule(admissionv1.Create, "pods")},
		MatchConditions: []admissionv1.MatchCondition{{Name: "can-run-nowhere", Expression: isUnboundPodOf(p.controllers)}},
		FailurePolicy:   new(admissionv1.Ignore), TimeoutSeconds: new(int32(1)),
		// A later webhook may add the sidecar that the pod has no room for.
		ReinvocationPolicy: new(admissionv1.IfNeededReinvocationPolicy),
		SideEffects:        new(admissionv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
	}}, nil
}

// isUnboundPodOf returns an expression in CEL, whose strings are quoted as Go's are.
func isUnboundPodOf(controllers []types.UID) string {
	var quoted []string
	for _, uid := range controllers {
		if len(uid) <= longestUID {
			quoted = append(quoted, strconv.Quote(string(uid)))
		}
	}
	return fmt.Sprintf("!has(object.spec.nodeName) && has(object.metadata.ownerReferences) && object.metadata.ownerReferences.exists(owner, owner.uid in [%s])",
		strings.Join(quoted, ", "))
}

// parkingPatch returns the JSON patch that adds our scheduling gate to any that the pod has.
func parkingPatch(pod *v1.Pod) []byte {
	const gate = `{"name":"` + marks.ParkingGate + `"}`
	if len(pod.Spec.SchedulingGates) == 0 {
		return []byte(`[{"op":"add","path":"/spec/schedulingGates","value":[` + gate + `]}]`)
	}
	return []byte(`[{"op":"add","path":"/spec/schedulingGates/-","value":` + gate + `}]`)
}
