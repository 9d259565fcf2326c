package plugin

import (
	"testing"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/preadmit/preadmit/pkg/internal/ledger/claims"
	"github.com/preadmit/preadmit/pkg/internal/ledger/judge"
)

func TestTheCachedCycleStateIsTheOneThatALookUpFinds(t *testing.T) {
	pl := &kubeletAdmission{}
	earlier := framework.NewCycleState()
	pl.writeState(earlier, &cycleState{})
	running := framework.NewCycleState()
	pl.writeState(running, &cycleState{})
	for name, state := range map[string]fwk.CycleState{
		"the running cycle":     running,
		"an earlier cycle":      earlier,
		"preemption's copy":     running.Clone(),
		"one without PreFilter": framework.NewCycleState(),
	} {
		want, wantErr := readState(state)
		got, err := pl.readCurrent(state)
		if got != want || (err == nil) != (wantErr == nil) {
			t.Errorf("%s: got %p and %v, want %p and %v", name, got, err, want, wantErr)
		}
	}
}

func TestTheRefusalThatIsShownIsTheFirstHoldByNodeName(t *testing.T) {
	var found findings
	for node, cause := range map[string]claims.Cause{"a": claims.Occupied, "b": claims.Settling, "c": claims.Probing} {
		found.note(&judge.Refusal{Node: node, Cause: cause})
	}
	if got := found.example.Load().Node; got != "b" {
		t.Errorf("got the refusal of %s", got)
	}
}

func TestAGroupThatOnlyAHoldStoppedPreemptsNobody(t *testing.T) {
	member := func(group string) *v1.Pod {
		return &v1.Pod{Spec: v1.PodSpec{SchedulingGroup: &v1.PodSchedulingGroup{PodGroupName: &group}}}
	}
	for _, test := range []struct {
		name      string
		cause     claims.Cause
		nextGroup string
		want      bool
	}{
		{name: "a hold", cause: claims.Settling, nextGroup: "job", want: true},
		{name: "a shortage", cause: claims.Occupied, nextGroup: "job"},
		{name: "another group's hold", cause: claims.Settling, nextGroup: "other"},
	} {
		var trial gangTrial
		found := &findings{}
		trial.addMember(framework.NewCycleState(), member("job"), found)
		found.note(&judge.Refusal{Node: "n", Cause: test.cause})

		trial.addMember(framework.NewCycleState(), member(test.nextGroup), &findings{})
		if trial.spared != test.want {
			t.Errorf("%s: spared is %t", test.name, trial.spared)
		}
	}
}
