package gate_test

import (
	"strings"
	"testing"
	"time"

	"k8s.io/klog/v2/ktesting"

	"github.com/preadmit/preadmit/pkg/gate"
)

func TestTheLogFollowsOnePodFromItsDenialToItsNode(t *testing.T) {
	logger := ktesting.NewLogger(ktesting.NopTL{}, ktesting.NewConfig(ktesting.Verbosity(4), ktesting.BufferLogs(true)))
	inWorld(t, gate.Options{Logger: logger}, func(w *world) {
		defer w.lead()()
		w.withTwoBetterNodes()
		w.Bind(w.pod("web"), "first", true, nil)
		w.pass(time.Second)
	})
	rest := logger.GetSink().(ktesting.Underlier).GetBuffer().String()
	for _, want := range []string{
		`Denied a binding pod="ns/web" node="n" cause="Unsupported" hold=false why="the kubelet on n would say`,
		`Steering a denied pod pod="ns/web" deniedOn="n" to="first"`,
		`Allowed a binding pod="ns/web" node="first"`,
	} {
		_, after, found := strings.Cut(rest, want)
		if !found {
			t.Fatalf("the log lacks %s, in:\n%s", want, rest)
		}
		rest = after
	}
}
