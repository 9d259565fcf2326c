package replay_test

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/preadmit/preadmit/simulator"
)

// These files were written by the release 663d154, whose format has pools, load,
// lost nodes and upgrades in it. They stand for what users have saved. Never change them.
const (
	savedTrace  = "../../simulator/testdata/v1/trace-663d154.yaml"
	savedResult = "../../simulator/testdata/v1/result-663d154.json"
)

func TestATraceSavedWithPoolsAndRehearsalsReplays(t *testing.T) {
	run := replay(t, load(t, savedTrace), simulator.Plugin, 1)[0]
	if run.Running != 5 || run.Rejected != 0 {
		t.Errorf("%d pods run and %d were rejected, want the autoscaler's 5 and none", run.Running, run.Rejected)
	}
	if run.Upgrade == nil || run.Upgrade.Replaced != 3 {
		t.Errorf("the upgrade is %+v, want 3 nodes replaced", run.Upgrade)
	}
}

func TestAResultSavedWithPoolsAndRehearsalsOpensWhole(t *testing.T) {
	file, err := os.Open(savedResult)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	decoder := json.NewDecoder(file)
	decoder.DisallowUnknownFields()
	var result simulator.Result
	if err := decoder.Decode(&result); err != nil {
		t.Fatal(err)
	}
	if len(result.Runs) != 4 || len(result.Unmodelled) != 1 {
		t.Fatalf("got %+v", result)
	}
	if run := result.Runs[0]; run.Evicted != 6 || run.Upgrade.Replaced != 3 || run.Autoscaling.NodesAdded != 1 {
		t.Errorf("the first run is %+v", run)
	}
}
