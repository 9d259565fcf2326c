package feed

import (
	"testing"

	topologyv1alpha2 "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/preadmit/preadmit/internal/watches"
	"github.com/preadmit/preadmit/pkg/admission"
)

func TestOnlyAReportOfSingleNUMANodeGivesZones(t *testing.T) {
	zone := func(name, kind, available string) topologyv1alpha2.Zone {
		resources := topologyv1alpha2.ResourceInfoList{{Name: "cpu", Allocatable: resource.MustParse("8"), Available: resource.MustParse(available)}}
		return topologyv1alpha2.Zone{Name: name, Type: kind, Resources: resources}
	}
	reported := topologyv1alpha2.ZoneList{zone("node-10", "Node", "1"), zone("socket-0", "Socket", "3"), zone("node-2", "Node", "2")}
	byNumber := []admission.Zone{{Allocatable: cpu("8"), Available: cpu("2")}, {Allocatable: cpu("8"), Available: cpu("1")}}
	for _, test := range []struct {
		policy, scope string
		zones         topologyv1alpha2.ZoneList
		want          *admission.Topology
	}{
		{policy: "single-numa-node", scope: "container", zones: reported, want: admission.NewTopology(false, byNumber)},
		{policy: "single-numa-node", scope: "pod", zones: reported, want: admission.NewTopology(true, byNumber)},
		{policy: "single-numa-node", scope: "pod"},
		{policy: "best-effort", scope: "pod", zones: reported},
	} {
		report := &watches.Topology{
			Attributes: topologyv1alpha2.AttributeList{{Name: "topologyManagerPolicy", Value: test.policy}, {Name: "topologyManagerScope", Value: test.scope}},
			Zones:      test.zones,
		}
		if got := topologyOf(report); !got.Equal(test.want) {
			t.Errorf("%s, %s: got %+v, want %+v", test.policy, test.scope, got, test.want)
		}
	}
}
