package declared_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	st "k8s.io/kubernetes/pkg/scheduler/testing"

	"github.com/preadmit/preadmit/pkg/admission"
	"github.com/preadmit/preadmit/pkg/apis/config"
	"github.com/preadmit/preadmit/pkg/declared"
)

func read(t *testing.T, arguments string) *declared.Kubelets {
	t.Helper()
	args, err := config.Decode([]byte(arguments))
	if err != nil {
		t.Fatal(err)
	}
	kubelets, err := declared.Read(args)
	if err != nil {
		t.Fatal(err)
	}
	return kubelets
}

func edgeNode() *v1.Node {
	node := st.MakeNode().Name("n").Label("edge", "yes").Obj()
	node.Status.NodeInfo.KubeletVersion = "v1.37.3"
	return node
}

func TestTheSettingsOfAKubelet(t *testing.T) {
	for _, test := range []struct {
		name, arguments string
		want            admission.Settings
	}{
		{name: "nothing is declared"},
		{
			name:      "the entry selects other nodes",
			arguments: `{"kubelets": [{"nodeSelector": {"matchLabels": {"edge": "no"}}, "appArmor": true}]}`,
		},
		{
			name:      "the first entry to set a field decides it",
			arguments: `{"kubelets": [{"appArmor": true}, {"appArmor": false, "allowedUnsafeSysctls": ["net.*"]}, {"allowedUnsafeSysctls": []}]}`,
			want:      admission.Settings{AppArmor: new(true), AllowedUnsafeSysctls: []string{"net.*"}},
		},
		{
			name:      "whole cores",
			arguments: `{"kubelets": [{"cpuManager": {"policy": "static", "threadsPerCore": 2}}]}`,
			want:      admission.Settings{CPUGroup: 2},
		},
		{
			name:      "what is unknown is refused",
			arguments: `{"unknownCapabilities": "Refuse"}`,
			want:      admission.Settings{AppArmor: new(false), AllowedUnsafeSysctls: []string{}},
		},
	} {
		got := read(t, test.arguments).Kubelet(edgeNode()).Settings
		if diff := cmp.Diff(test.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", test.name, diff)
		}
	}
}

func TestOverheadCountsTwiceUnlessTheOperatorSaysOtherwise(t *testing.T) {
	cpu := map[v1.ResourceName]string{v1.ResourceCPU: "500m"}
	pod := admission.NewPod(st.MakePod().Req(cpu).Overhead(v1.ResourceList{v1.ResourceCPU: resource.MustParse("100m")}).Obj())
	for arguments, want := range map[string]int64{
		``:                                 700,
		`{"overheadAccounting": "Once"}`:   600,
		`{"overheadFixedIn": ["v1.37.3"]}`: 600,
		`{"overheadFixedIn": ["v1.37.4"]}`: 700,
	} {
		books := read(t, arguments).Books(edgeNode())
		if got := books.Cost(pod, v1.ResourceCPU); got != want {
			t.Errorf("%s: the pod costs %dm, want %dm", arguments, got, want)
		}
	}
}
