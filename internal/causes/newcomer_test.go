package causes

import "testing"

func TestTheMostSpecificFactNamesTheCause(t *testing.T) {
	for want, newcomer := range map[Cause]Newcomer{
		StaticPod:      {Static: true, HadNodeName: true},
		NodeName:       {HadNodeName: true, OfDaemonSet: true},
		DaemonSetPod:   {OfDaemonSet: true, OfOtherScheduler: true},
		OtherScheduler: {OfOtherScheduler: true},
		Race:           {},
	} {
		if got := newcomer.Cause(); got != want {
			t.Errorf("%+v: got %s, want %s", newcomer, got, want)
		}
	}
}
