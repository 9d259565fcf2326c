package gate

import (
	"net"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes/fake"
)

func registrationOf(s *settings, webhooks ...admissionv1.ValidatingWebhook) *registration {
	s.name = "gate"
	client := fake.NewSimpleClientset(&admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "gate"}, Webhooks: webhooks})
	return &registration{settings: s, configurations: client.AdmissionregistrationV1().ValidatingWebhookConfigurations()}
}

func TestAGateMakesItsSecretPathOnceIfThereIsNone(t *testing.T) {
	hook := admissionv1.ValidatingWebhook{
		ClientConfig:      admissionv1.WebhookClientConfig{Service: &admissionv1.ServiceReference{Namespace: "ns", Name: "gate"}},
		NamespaceSelector: &metav1.LabelSelector{MatchLabels: labels.Set{"preadmit": "enabled"}},
	}
	first := registrationOf(&settings{}, hook, hook)
	second := &registration{settings: first.settings, configurations: first.configurations}
	var paths []string
	for _, r := range []*registration{first, second} {
		if err := r.start(t.Context(), nil); err != nil || r.isSecretPath("") {
			t.Fatalf("without a path, it fails to start or lets anyone in: %v", err)
		}
		must(t, r.reconcile(t.Context(), time.Now()))
		stored, _ := r.read(t.Context())
		paths = append(paths, *stored.Webhooks[1].ClientConfig.Service.Path)
		if !r.isSecretPath(paths[0]) || len(paths[0]) < shortestSecret {
			t.Errorf("the paths are %q", paths)
		}
	}
	if !first.selects(labels.Set{"preadmit": "enabled"}) || first.selects(nil) {
		t.Error("it does not follow the namespaceSelector")
	}
}

func TestAConfigurationThatCanNeverWorkStopsTheGate(t *testing.T) {
	guessable := admissionv1.ValidatingWebhook{ClientConfig: admissionv1.WebhookClientConfig{URL: new("https://127.0.0.1/short")}}
	for want, r := range map[string]*registration{"it has no webhooks": registrationOf(&settings{}), "must be a secret": registrationOf(&settings{}, guessable)} {
		if err := r.start(t.Context(), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestALocalGateLeavesAnInstalledOneAlone(t *testing.T) {
	r := registrationOf(&settings{local: true})
	must(t, r.start(t.Context(), &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 1}))
	if err := r.reconcile(t.Context(), time.Now()); err == nil || !strings.Contains(err.Error(), "leaves it alone") {
		t.Errorf("got %v", err)
	}
}
