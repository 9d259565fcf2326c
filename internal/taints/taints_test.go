package taints_test

import (
	"testing"

	"github.com/preadmit/preadmit/internal/taints"
)

func TestAPatternIsAKeyOrAPrefix(t *testing.T) {
	patterns := []string{"example.com/exact", "readiness.k8s.io/*"}
	for key, want := range map[string]bool{
		"example.com/exact":    true,
		"example.com/exactly":  false,
		"readiness.k8s.io/cni": true,
		"readiness.k8s.io":     false,
	} {
		if got := taints.Matches(patterns, key); got != want {
			t.Errorf("%s: got %v", key, got)
		}
	}
}
