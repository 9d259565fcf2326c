//go:build linux

// Command kube is most components of a test cluster in one program, which links
// far sooner than four. The name that it is run under chooses the component.
// The stock scheduler is built apart, so that its memory compares fairly with ours.
package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"k8s.io/component-base/cli"
	_ "k8s.io/component-base/metrics/prometheus/clientgo" // as in upstream's programs
	apiserver "k8s.io/kubernetes/cmd/kube-apiserver/app"
	controllermanager "k8s.io/kubernetes/cmd/kube-controller-manager/app"
)

func main() {
	components := map[string]func() *cobra.Command{
		"etcd":                    newEtcd,
		"kube-apiserver":          apiserver.NewAPIServerCommand,
		"kube-controller-manager": controllermanager.NewControllerManagerCommand,
		"kubelet":                 newKubelet,
	}
	newCommand, ok := components[filepath.Base(os.Args[0])]
	if !ok {
		fmt.Fprintln(os.Stderr, "no component is called", os.Args[0])
		os.Exit(2)
	}
	os.Exit(cli.Run(newCommand()))
}
