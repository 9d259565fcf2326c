//go:build linux

package main

import (
	"context"
	"os"
	"path/filepath"
	"time"

	cadvisorapi "github.com/google/cadvisor/lib/model"
	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	remote "k8s.io/cri-client/pkg"
	fakeremote "k8s.io/cri-client/pkg/fake"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/kubelet"
	cadvisortest "k8s.io/kubernetes/pkg/kubelet/cadvisor/testing"
	"k8s.io/kubernetes/pkg/kubelet/cm"
	"k8s.io/kubernetes/pkg/kubemark"
)

// eightCores and reserving make a node with 7910m of CPU allocatable.
type eightCores struct{ *cadvisortest.Fake }

func (eightCores) MachineInfo(klog.Logger) (*cadvisorapi.MachineInfo, error) {
	return &cadvisorapi.MachineInfo{NumCores: 8, MemoryCapacity: 32 << 30}, nil
}

type reserving struct{ cm.ContainerManager }

func (reserving) GetNodeAllocatableReservation() v1.ResourceList {
	return v1.ResourceList{v1.ResourceCPU: resource.MustParse("90m")}
}

// newKubelet is the real kubelet on a fake container runtime. It serves nothing,
// and writes only under TMPDIR.
func newKubelet() *cobra.Command {
	return &cobra.Command{Use: "kubelet NODE KUBECONFIG STATIC-PODS", Args: cobra.ExactArgs(3), RunE: func(command *cobra.Command, args []string) error {
		return runKubelet(command.Context(), args[0], args[1], args[2])
	}}
}

func runKubelet(ctx context.Context, node, kubeconfig, staticPods string) error {
	restConfig, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	restConfig.QPS, restConfig.Burst = 50, 100 // a kubelet's defaults
	client, err := kubernetes.NewForConfig(restConfig)
	if err != nil {
		return err
	}
	flags, config := kubemark.GetHollowKubeletConfig(&kubemark.HollowKubeletOptions{
		NodeName: node, MaxPods: 110, NodeLabels: map[string]string{"cloud.google.com/gke-nodepool": "standard-8"},
	})
	flags.NodeIP = "127.0.0.1"
	config.EnableServer, config.HealthzPort, config.MakeIPTablesUtilChains = false, 0, false
	config.StaticPodPath, config.ImageServiceEndpoint, config.ResolverConfig = staticPods, "", ""
	kubelet.ContainerLogsDir = filepath.Join(flags.RootDirectory, "container-logs")
	if err := os.Mkdir(kubelet.ContainerLogsDir, 0o750); err != nil {
		return err
	}

	endpoint := "unix://" + filepath.Join(flags.RootDirectory, "cri")
	runtime := fakeremote.NewFakeRemoteRuntime()
	if err := runtime.Start(endpoint); err != nil {
		return err
	}
	service, err := remote.NewRemoteRuntimeServiceBuilder().WithEndpoint(endpoint).WithConnectionTimeout(time.Minute).Build(ctx)
	if err != nil {
		return err
	}
	machine := eightCores{&cadvisortest.Fake{NodeName: node}}
	kubemark.NewHollowKubelet(flags, config, client, client, machine, runtime.ImageService, service, reserving{cm.NewStubContainerManager()}).Run(ctx)
	return nil
}
