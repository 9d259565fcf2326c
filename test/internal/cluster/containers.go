//go:build linux

package cluster

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

const (
	// PauseImage is on every machine, and waits until it is stopped.
	PauseImage = "test.invalid/pause:1"

	controlPlaneAddress = "10.200.0.1"
	// packages is where make test-containers unpacks what the cluster runs.
	packages = "bin/tools/containers"
)

// MachineNames lists those that the API server knows.
func MachineNames() []string { return []string{"system-0", "system-1", "worker-0", "worker-1"} }

// StartWithContainers starts a control plane of released programs, to which
// AddMachine adds nodes. It skips the test unless make test-containers runs it.
func StartWithContainers(tb testing.TB) *Cluster {
	tb.Helper()
	if os.Getenv(roleVariable) != "tests" {
		tb.Skip("run make test-containers")
	}
	c := newCluster(tb, Options{Kubernetes: os.Getenv(KubernetesVariable)})
	c.ip("link set lo up\nlink add br0 type bridge\naddress add %s/24 dev br0\nlink set br0 up\nroute add %s dev br0", controlPlaneAddress, serviceRange)
	c.Must(os.Mkdir(c.path("bin"), 0o700))
	for _, name := range []string{"iptables", "iptables-save", "iptables-restore", "ip6tables", "ip6tables-save", "ip6tables-restore"} {
		c.Must(os.Symlink(debian("usr/sbin/xtables-nft-multi"), c.path("bin/"+name)))
	}
	c.BuildImage(PauseImage, c.Write("pause.Dockerfile", "FROM scratch\nUSER 65535\nENTRYPOINT [\"/pause\"]\n"), InCheckout(packages+"/pause"), "pause.tar")

	c.startAPIServer()
	c.run("kube-controller-manager", "--kubeconfig", c.AdminKubeconfig(), "--secure-port=0", "--leader-elect=false",
		"--service-account-private-key-file", c.path("signing.key"), "--root-ca-file", c.path("tls.crt"), "--flex-volume-plugin-dir", c.path("volume-plugins"))
	c.startDefaultScheduler()
	// The API server needs it to reach a webhook's Service.
	c.run("kube-proxy", proxyFlags(MachineNames()[0], c.AdminKubeconfig())...)
	return c
}

// StartStockScheduler runs a second kube-scheduler of the cluster's release.
func (c *Cluster) StartStockScheduler(name string) {
	c.run("kube-scheduler", "--secure-port=0", "--config", c.Write(name+".yaml", fmt.Sprintf(`apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {kubeconfig: %s}
leaderElection: {leaderElect: false}
profiles: [{schedulerName: %s}]`, c.AdminKubeconfig(), name)))
}

// BuildImage returns the path of a tarball with a folder's programs.
func (c *Cluster) BuildImage(name, dockerfile, programs, tarball string) string {
	c.Run(InCheckout("bin/tools/image"), "-name", name, "-dockerfile", dockerfile, "-out", c.path(tarball), runtime.GOARCH+"="+programs)
	return c.path(tarball)
}

// LastRelease returns the path of a file in a built checkout of preadmit's last release.
func LastRelease(path string) string { return InCheckout(filepath.Join(packages, "663d154", path)) }

func debian(path string) string { return InCheckout(filepath.Join(packages, "debian", path)) }

func (c *Cluster) released(path string) string {
	return InCheckout(filepath.Join(packages, "kubernetes-"+c.Kubernetes, path))
}

func (c *Cluster) containerEnv() []string {
	libraries, _ := filepath.Glob(debian("usr/lib/*-linux-gnu")) // the pattern is well formed
	return []string{
		"PATH=" + strings.Join([]string{c.path("bin"), c.released("bin"), debian("usr/bin"), os.Getenv("PATH")}, ":"),
		"LD_LIBRARY_PATH=" + libraries[0], "XTABLES_LIBDIR=" + libraries[0] + "/xtables",
	}
}

// OperatorEnv is that of a shell with preadmit, helm and kubectl, and this cluster's kubeconfig.
func (c *Cluster) OperatorEnv() []string {
	path := strings.Join([]string{InCheckout("bin"), InCheckout("bin/tools"), c.released("bin"), os.Getenv("PATH")}, ":")
	env := []string{"PATH=" + path, "HOME=" + c.folder}
	if c.admin != nil {
		env = append(env, "KUBECONFIG="+c.AdminKubeconfig())
	}
	return env
}

// Run runs a program to its end, in the checkout and with OperatorEnv, and returns its output.
func (c *Cluster) Run(program string, args ...string) string {
	c.Helper()
	var stderr strings.Builder
	command := exec.CommandContext(c.Context(), program, args...)
	command.Dir, command.Env, command.Stderr = InCheckout("."), c.OperatorEnv(), &stderr
	output, err := command.Output()
	if err != nil {
		c.Fatalf("%v: %v\n%s%s", command, err, output, &stderr)
	}
	return string(output)
}

// ip runs a command of iproute2 for each line.
func (c *Cluster) ip(format string, args ...any) {
	c.Helper()
	c.Run("ip", "-batch", c.Write("links", fmt.Sprintf(format+"\n", args...)))
}
