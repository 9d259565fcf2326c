package gate

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
)

func TestTheTaintGoesInTimeAndAtShutdownThoughTheWatchNeverShowsIt(t *testing.T) {
	client, now := roomForOne(), time.Now()
	s := &steering{client: client, nodes: corelisters.NewNodeLister(cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil)), until: map[string]time.Time{}}
	expectTaints := func(want int) {
		t.Helper()
		if node, err := client.CoreV1().Nodes().Get(t.Context(), "n", metav1.GetOptions{}); err != nil || len(node.Spec.Taints) != want {
			t.Fatalf("got %v and %v, want %d taints", node.Spec.Taints, err, want)
		}
	}
	for _, end := range []func(){func() { s.reconcile(t.Context(), now.Add(steerFor)) }, func() { s.removeAll(t.Context()) }} {
		s.steerFrom("n", now)
		s.reconcile(t.Context(), now)
		expectTaints(1)
		end()
		expectTaints(0)
	}
}
