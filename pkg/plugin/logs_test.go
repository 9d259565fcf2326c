package plugin_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/klog/v2/ktesting"

	"github.com/preadmit/preadmit/pkg/plugin"
)

// logOf runs a test, and returns the lines that the plugin logged about the pod "web".
func logOf(t *testing.T, verbosity int, existing []runtime.Object, test func(*cluster)) []string {
	t.Helper()
	logger := ktesting.NewLogger(ktesting.NopTL{}, ktesting.NewConfig(ktesting.Verbosity(verbosity), ktesting.BufferLogs(true)))
	inLoggedCluster(t, logger, "", existing, test)

	var lines []string
	for line := range strings.Lines(logger.GetSink().(ktesting.Underlier).GetBuffer().String()) {
		line, fromPlugin := strings.CutPrefix(strings.TrimSpace(line), "INFO "+plugin.Name+": ")
		if fromPlugin && strings.Contains(line, `pod="default/web"`) {
			lines = append(lines, line)
		}
	}
	return lines
}

func TestTheLogFollowsAHeldPodToItsNode(t *testing.T) {
	var settled time.Time
	got := logOf(t, 4, nil, func(c *cluster) {
		settled = time.Now().Add(3 * time.Second)
		c.add(makeNode("n"))
		c.add(makePod("web", 900).Obj())
		c.after(3 * time.Second)
		c.expectOn("web", "n")
	})
	want := []string{
		`Holding pod off node pod="default/web" node="n" stage="Filter" cause="Settling" reason="OutOfcpu" ` +
			`detail="n is new, and half of it is kept for static pods not yet known" until="` + settled.UTC().Format(time.RFC3339Nano) + `"`,
		`Waking pod pod="default/web" why="RefusalEnded" node="n"`,
		`Reserved room for pod pod="default/web" node="n" tight=true`,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestTheLogShowsThatADeniedPodGaveItsRoomBack(t *testing.T) {
	got := logOf(t, 4, []runtime.Object{makeNode("n")}, func(c *cluster) {
		c.client.PrependReactor("create", "pods", func(clienttesting.Action) (bool, runtime.Object, error) {
			return true, nil, errors.New("denied")
		})
		c.add(makePod("web", 100).Obj())
	})
	want := []string{
		`Reserved room for pod pod="default/web" node="n" tight=false`,
		`Unreserved room for pod pod="default/web" node="n"`,
	}
	if diff := cmp.Diff(want, got[:min(len(got), len(want))]); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestTheLevelDecidesHowManyRefusalsAreLogged(t *testing.T) {
	var nodes []runtime.Object
	for i := range 15 {
		nodes = append(nodes, makeNode(fmt.Sprint("n", i)))
	}
	for verbosity, want := range map[int]int{3: 0, 4: 10, 5: 15} {
		lines := logOf(t, verbosity, nodes, func(c *cluster) {
			c.add(makeDaemonSet("agent", makePod("", 200)))
			c.add(makePod("web", 900).Obj())
		})
		got := 0
		for _, line := range lines {
			if strings.HasPrefix(line, "Refused node for pod") && strings.Contains(line, "the room is held by DaemonSet default/agent") {
				got++
			}
		}
		if got != want {
			t.Errorf("-v=%d logs %d refusals, want %d: %q", verbosity, got, want, lines)
		}
	}
}
