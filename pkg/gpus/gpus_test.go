package gpus_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	st "k8s.io/kubernetes/pkg/scheduler/testing"

	"github.com/preadmit/preadmit/pkg/gpus"
)

type amounts = map[v1.ResourceName]string

func TestRequestOf(t *testing.T) {
	tests := []struct {
		name   string
		asks   amounts
		want   gpus.Request
		shares bool
	}{
		{name: "no GPU", asks: amounts{"cpu": "2", "memory": "1Ki"}, want: gpus.Request{MilliCPU: 2000, MemoryBytes: 1024}},
		{name: "whole GPUs", asks: amounts{gpus.ResourceGPU: "2"}, want: gpus.Request{GPUs: 2, MilliPerGPU: 1000}},
		{name: "a part of one", asks: amounts{gpus.ResourceMilliGPU: "300"}, want: gpus.Request{GPUs: 1, MilliPerGPU: 300}, shares: true},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			got := gpus.RequestOf(st.MakePod().Req(test.asks).Obj())
			if got != test.want || got.Shares() != test.shares {
				t.Errorf("got %+v, which shares: %t", got, got.Shares())
			}
		})
	}
}

func TestNodeOfTakesGPUsWhole(t *testing.T) {
	info := framework.NewNodeInfo(
		st.MakePod().Req(amounts{"cpu": "1", gpus.ResourceGPU: "1"}).Obj(),
		st.MakePod().Req(amounts{"cpu": "2"}).Obj(),
	)
	info.SetNode(st.MakeNode().Name("n").Label(gpus.LabelModel, "T4").Capacity(amounts{"cpu": "8", gpus.ResourceGPU: "3"}).Obj())
	want := &gpus.Node{
		Name:         "n",
		Model:        "T4",
		FreeMilliCPU: 5000,
		FreeGPUs:     []int{0, 1000, 1000},
		GPUPods:      []gpus.Request{{MilliCPU: 1000, GPUs: 1, MilliPerGPU: 1000}},
	}
	if diff := cmp.Diff(want, gpus.NodeOf(info)); diff != "" {
		t.Error(diff)
	}
}

func TestFits(t *testing.T) {
	node := gpus.Node{Model: "T4", FreeMilliCPU: 1000, FreeGPUs: []int{1000, 400, 400}}
	tests := []struct {
		request  gpus.Request
		fits     bool
		tightest int
	}{
		{gpus.Request{GPUs: 1, MilliPerGPU: 400}, true, 1},
		{gpus.Request{GPUs: 1, MilliPerGPU: 401}, true, 0},
		{gpus.Request{GPUs: 2, MilliPerGPU: 1000}, false, 0},
		{gpus.Request{MilliCPU: 1001, GPUs: 1, MilliPerGPU: 400}, false, 1},
		{gpus.Request{GPUs: 1, MilliPerGPU: 400, Models: "A10|T4"}, true, 1},
		{gpus.Request{GPUs: 1, MilliPerGPU: 400, Models: "A10"}, false, 1},
	}
	for _, test := range tests {
		if got := node.Fits(test.request); got != test.fits {
			t.Errorf("%+v fits: %t", test.request, got)
		}
		if got := node.TightestGPU(test.request); got != test.tightest {
			t.Errorf("the tightest GPU for %+v is %d, want %d", test.request, got, test.tightest)
		}
	}
	if got := node.FreeMilliGPU(); got != 1800 {
		t.Errorf("%d thousandths are free, want 1800", got)
	}
}
