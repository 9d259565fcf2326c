//go:build linux

package cluster

// A cluster with real containers lives in namespaces of its own, with no link to
// the host. The test program starts itself again as the first process in them, and
// once more for each machine. When that process ends, however it does, the kernel
// ends every other process, mount and network device. Only the cgroups are left to remove.

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

const (
	// KubernetesVariable names the release of the cluster with containers, such as 1.34.
	KubernetesVariable = "PREADMIT_KUBERNETES"

	roleVariable    = "PREADMIT_ROLE"
	cgroupsVariable = "PREADMIT_CGROUPS"
	namespaces      = syscall.CLONE_NEWNET | syscall.CLONE_NEWNS | syscall.CLONE_NEWPID | syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC
)

// RunIsolated is TestMain for tests that call StartWithContainers.
func RunIsolated(m *testing.M) int {
	var err error
	switch role := os.Getenv(roleVariable); {
	case os.Getenv(KubernetesVariable) == "":
		return m.Run()
	case role == "":
		err = runInNamespaces()
	case role == "tests":
		if err = isolate(); err == nil {
			return m.Run()
		}
	default:
		err = runMachine(role)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

func runInNamespaces() (err error) {
	if os.Geteuid() != 0 {
		return errors.New("a cluster with containers needs root")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGQUIT)
	defer stop()
	cgroups, err := makeCgroups()
	defer func() { err = errors.Join(err, removeCgroups(cgroups)) }()
	if err != nil {
		return err
	}
	tests := exec.CommandContext(ctx, os.Args[0], os.Args[1:]...)
	tests.Env = append(os.Environ(), roleVariable+"=tests", cgroupsVariable+"="+strings.Join(cgroups, ":"))
	tests.Stdout, tests.Stderr, tests.SysProcAttr = os.Stdout, os.Stderr, &syscall.SysProcAttr{Cloneflags: namespaces, Pdeathsig: syscall.SIGKILL}
	return tests.Run()
}

// hierarchies returns this process's cgroup in each of version 1, by the options that mount it.
func hierarchies() (map[string]string, error) {
	list, err := os.ReadFile("/proc/self/cgroup")
	own := map[string]string{}
	for line := range strings.FieldsSeq(string(list)) {
		if fields := strings.SplitN(line, ":", 3); fields[1] != "" {
			own[fields[1]] = fields[2]
		}
	}
	if err == nil && len(own) == 0 {
		err = errors.New("a cluster with containers needs cgroup v1")
	}
	return own, err
}

func mountPointOf(hierarchy string) string {
	return "/sys/fs/cgroup/" + strings.TrimPrefix(hierarchy, "name=")
}

// makeCgroups goes below the caller's own, so that their limits still apply.
func makeCgroups() (made []string, _ error) {
	own, err := hierarchies()
	for hierarchy, path := range own {
		parent := filepath.Join(mountPointOf(hierarchy), path)
		folder := filepath.Join(parent, fmt.Sprint("preadmit-", os.Getpid()))
		if err := os.Mkdir(folder, 0o755); err != nil {
			return made, err
		}
		made = append(made, folder)
		if hierarchy == "cpuset" {
			err = errors.Join(copyFile(parent+"/cpuset.cpus", folder+"/cpuset.cpus"), copyFile(parent+"/cpuset.mems", folder+"/cpuset.mems"),
				os.WriteFile(folder+"/cgroup.clone_children", []byte("1"), 0))
		}
	}
	return made, err
}

func removeCgroups(tops []string) (err error) {
	var folders []string
	for _, top := range tops {
		err = errors.Join(err, filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				folders = append(folders, path)
			}
			return err
		}))
	}
	for _, folder := range slices.Backward(folders) {
		err = errors.Join(err, os.Remove(folder))
	}
	return err
}

func copyFile(from, to string) error {
	content, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return os.WriteFile(to, content, 0o600)
}

type mount struct {
	source, target, kind string
	flags                uintptr
	options              string
}

func mountAll(mounts ...mount) error {
	for _, m := range mounts {
		if err := syscall.Mount(m.source, m.target, m.kind, m.flags, m.options); err != nil {
			return fmt.Errorf("mounting %s: %w", m.target, err)
		}
	}
	return nil
}

// isolate makes the kernel's settings read-only, but for those of the new network.
func isolate() error {
	if err := mountAll(
		mount{target: "/", flags: syscall.MS_REC | syscall.MS_PRIVATE},
		mount{source: "proc", target: "/proc", kind: "proc"},
		mount{source: "/proc/sys/net", target: "/proc/sys/net", flags: syscall.MS_BIND},
		mount{source: "/proc/sys", target: "/proc/sys", flags: syscall.MS_BIND | syscall.MS_REC},
		mount{target: "/proc/sys", flags: syscall.MS_BIND | syscall.MS_REMOUNT | syscall.MS_RDONLY},
		mount{source: "tmpfs", target: "/run", kind: "tmpfs"},
	); err != nil {
		return err
	}
	return os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0)
}
