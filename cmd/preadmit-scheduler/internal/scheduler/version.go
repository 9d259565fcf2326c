package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/pflag"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	apiversion "k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/component-base/featuregate"
	baseversion "k8s.io/component-base/version"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/features"
)

const (
	emulationFlag = "emulated-version"
	// emulatedMinors is how far back upstream can emulate.
	emulatedMinors = 3
	// oldestMinor is as far back as the kubelet's rules have been read.
	oldestMinor      = 29
	useTheGate       = "; preadmit-gate protects the pods of the cluster's own scheduler instead"
	discoveryTimeout = 30 * time.Second
)

// emulateServerVersion sets --emulated-version, and returns the cluster's version
// if it knows it. A scheduler that is newer than its API server would wait for
// ever for resources that the server lacks.
func emulateServerVersion(flags *pflag.FlagSet, kubeconfig string) (*version.Version, error) {
	if flags.Changed(emulationFlag) || flags.Changed("write-config-to") {
		return nil, nil
	}
	info, groups, err := askServer(flags.Lookup("master").Value.String(), kubeconfig)
	if err != nil {
		return nil, fmt.Errorf("asking the API server for its version: %w", err)
	}
	server, emulated, err := versionToEmulate(info, groups)
	if err != nil {
		return nil, err
	}
	klog.InfoS("Emulating the API server's version", "version", emulated.String(), "server", info.GitVersion)
	return server, flags.Set(emulationFlag, emulated.String())
}

// countAsTheClusterDoes keeps NodeResourcesFit from refusing what the cluster's own
// scheduler would place. Built on 1.37, it reads a pod-level status in a way that
// counts overhead twice, whatever version it emulates. The plugin counts for each kubelet anyway.
func countAsTheClusterDoes(gates featuregate.MutableVersionedFeatureGate, cluster *version.Version) error {
	const podLevelStatus = features.InPlacePodLevelResourcesVerticalScaling
	if cmp.Or(cluster, gates.EmulationVersion()).Minor() == 37 || gates.ExplicitlySet(podLevelStatus) || gates.EmulationVersion().Minor() < 36 {
		return nil
	}
	return gates.SetFromMap(map[string]bool{string(podLevelStatus): false})
}

// leaveOutClaims turns off ResourceClaims if the API server is older than any version that upstream can emulate.
// They are the only resource that a 1.34 scheduler watches and such a server lacks.
func leaveOutClaims(gates featuregate.MutableVersionedFeatureGate, cluster *version.Version) error {
	if cluster == nil || cluster.AtLeast(gates.EmulationVersion()) {
		return nil
	}
	off := map[string]bool{string(features.DynamicResourceAllocation): false}
	for feature, needs := range gates.Dependencies() {
		if slices.Contains(needs, features.DynamicResourceAllocation) && gates.Enabled(feature) {
			off[string(feature)] = false
		}
	}
	return gates.SetFromMap(off)
}

func askServer(master, kubeconfig string) (*apiversion.Info, []metav1.APIGroup, error) {
	config, err := clientcmd.BuildConfigFromFlags(master, kubeconfig)
	if err != nil {
		return nil, nil, err
	}
	config.Timeout = discoveryTimeout
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, nil, err
	}
	groups, err := client.ServerGroups()
	if err != nil {
		return nil, nil, err
	}
	info, err := client.ServerVersion()
	return info, groups.Groups, err
}

func versionToEmulate(info *apiversion.Info, groups []metav1.APIGroup) (server, emulated *version.Version, err error) {
	// The parser drops the + that some clouds put after the minor version.
	server, err = version.ParseGeneric(cmp.Or(info.EmulationMajor, info.Major) + "." + cmp.Or(info.EmulationMinor, info.Minor))
	if err != nil {
		return nil, nil, fmt.Errorf("cannot read the API server's version; set --%s: %w", emulationFlag, err)
	}
	newest := version.MustParseMajorMinor(baseversion.DefaultKubeBinaryVersion)
	oldest := newest.SubtractMinor(emulatedMinors)
	switch {
	case server.LessThan(version.MajorMinor(1, oldestMinor)):
		return nil, nil, fmt.Errorf("the API server is Kubernetes %s, and this scheduler runs against 1.%d to %s%s", server, oldestMinor, newest, useTheGate)
	case server.LessThan(oldest) && slices.ContainsFunc(groups, func(g metav1.APIGroup) bool { return g.Name == resourcev1.GroupName }):
		return nil, nil, fmt.Errorf("the API server is Kubernetes %s and has ResourceClaims, which this scheduler can allocate only from %s%s", server, oldest, useTheGate)
	case server.LessThan(oldest):
		return server, oldest, nil
	case server.GreaterThan(newest):
		klog.Warningf("The API server is Kubernetes %s, and this scheduler knows none after %s. Running as %[2]s; upgrade preadmit", server, newest)
		return server, newest, nil
	default:
		return server, server, nil
	}
}
