//go:build linux

package cluster

// The first process of a machine, which runs in its folder.

import (
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
)

// A machine restarts or stops its kubelet on these signals.
const restartKubelet, stopKubelet = syscall.SIGUSR1, syscall.SIGUSR2

func runMachine(role string) error {
	name := os.Args[0]
	if role == "machine" {
		return enterCgroups(name)
	}
	if err := isolate(); err != nil {
		return err
	}
	mounts, err := machineMounts()
	if err != nil {
		return err
	}
	if err := mountAll(mounts...); err != nil {
		return err
	}
	if err := syscall.Sethostname([]byte(name)); err != nil {
		return err
	}
	return supervise(name)
}

// enterCgroups makes the machine's own the root of all that it sees. That holds
// for one thread only, so the program starts again from that thread.
func enterCgroups(name string) error {
	for _, top := range filepath.SplitList(os.Getenv(cgroupsVariable)) {
		if err := os.Mkdir(filepath.Join(top, name), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(top, name, "cgroup.procs"), []byte("0"), 0); err != nil {
			return err
		}
	}
	runtime.LockOSThread()
	if err := syscall.Unshare(syscall.CLONE_NEWCGROUP); err != nil {
		return err
	}
	if err := os.Setenv(roleVariable, "machine in its cgroups"); err != nil {
		return err
	}
	return syscall.Exec("/proc/self/exe", os.Args, os.Environ())
}

func machineMounts() ([]mount, error) {
	own, err := hierarchies()
	if err != nil {
		return nil, err
	}
	if err := syscall.Unmount("/sys", syscall.MNT_DETACH); err != nil {
		return nil, err
	}
	if err := mountAll(mount{source: "sysfs", target: "/sys", kind: "sysfs", flags: syscall.MS_RDONLY}, mount{source: "tmpfs", target: "/sys/fs/cgroup", kind: "tmpfs"}); err != nil {
		return nil, err
	}
	mounts := []mount{
		{source: "/dev/null", target: "/dev/kmsg", flags: syscall.MS_BIND},
		{source: "tmpfs", target: "/var/lib", kind: "tmpfs"},
		{source: "tmpfs", target: "/var/log", kind: "tmpfs"},
	}
	for hierarchy := range own {
		if err := os.Mkdir(mountPointOf(hierarchy), 0o755); err != nil {
			return nil, err
		}
		mounts = append(mounts, mount{source: "cgroup", target: mountPointOf(hierarchy), kind: "cgroup", options: strings.Replace(hierarchy, "name=", "none,name=", 1)})
	}
	// A kubelet insists on writing these, which are the whole host's. It gets plain files.
	for _, setting := range []string{"vm/overcommit_memory", "vm/panic_on_oom", "kernel/panic", "kernel/panic_on_oops", "kernel/keys/root_maxkeys", "kernel/keys/root_maxbytes"} {
		standIn := mount{source: "/run/" + filepath.Base(setting), target: "/proc/sys/" + setting, flags: syscall.MS_BIND}
		if err := copyFile(standIn.target, standIn.source); err != nil {
			return nil, err
		}
		mounts = append(mounts, standIn)
	}
	return append(mounts, mount{target: "/", flags: syscall.MS_REC | syscall.MS_SHARED}), nil
}

func supervise(name string) error {
	orders := make(chan os.Signal, 2)
	signal.Notify(orders, restartKubelet, stopKubelet)
	start := func(program string, args ...string) (*exec.Cmd, error) {
		log, err := os.OpenFile(program+".log", os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
		if err != nil {
			return nil, err
		}
		command := exec.Command(program, args...)
		command.Stdout, command.Stderr = log, log
		return command, command.Start()
	}
	if _, err := start("containerd", "--config=containerd.toml"); err != nil {
		return err
	}
	var kubelet, proxy *exec.Cmd
	for order := range orders {
		if kubelet != nil {
			_, _ = kubelet.Process.Kill(), kubelet.Wait() // its log says if it had ended by itself
		}
		kubelet = nil
		if order == stopKubelet {
			continue
		}
		var err error
		kubelet, err = start("kubelet", append(os.Args[1:], "--config=kubelet.yaml", "--kubeconfig=kubeconfig")...)
		if err == nil && proxy == nil {
			proxy, err = start("kube-proxy", proxyFlags(name, "proxy-kubeconfig")...)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// proxyFlags ask for nothing that is the whole host's, or that needs CAP_SYS_RESOURCE.
func proxyFlags(node, kubeconfig string) []string {
	return []string{
		"--kubeconfig", kubeconfig, "--hostname-override", node, "--proxy-mode=iptables", "--cluster-cidr=10.244.0.0/16", "--oom-score-adj=0",
		"--conntrack-max-per-core=0", "--conntrack-tcp-timeout-established=0", "--conntrack-tcp-timeout-close-wait=0",
	}
}
