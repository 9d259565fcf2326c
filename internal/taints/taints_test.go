package taints_test

import (
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/preadmit/preadmit/internal/taints"
)

func TestATaintGoesThoughTheWatchNeverShowsItAndOthersStay(t *testing.T) {
	node := &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n"}, Spec: v1.NodeSpec{Taints: []v1.Taint{{Key: "dedicated", Effect: v1.TaintEffectNoSchedule}}}}
	client, now := fake.NewSimpleClientset(node), time.Now()
	keeper := taints.NewKeeper(taints.Steering(), client)
	for _, wanted := range []map[string]time.Time{{"n": now.Add(time.Minute)}, nil} {
		if _, err := keeper.Sync(t.Context(), wanted, now); err != nil {
			t.Fatal(err)
		}
		if got, err := client.CoreV1().Nodes().Get(t.Context(), "n", metav1.GetOptions{}); err != nil || len(got.Spec.Taints) != 1+len(wanted) {
			t.Fatalf("wanting %v, got %v and %v", wanted, got.Spec.Taints, err)
		}
	}
	if more, err := keeper.Sync(t.Context(), nil, now); more || err != nil {
		t.Errorf("with nothing left to do, got %v and %v", more, err)
	}
}
