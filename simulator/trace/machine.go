package trace

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
)

// Annotations for what a node's kubelet knows and the API does not show.
const (
	AnnotationLacks          = annotationPrefix + "lacks"
	AnnotationDevicePlugins  = annotationPrefix + "device-plugins"
	AnnotationCPUs           = annotationPrefix + "cpus"
	AnnotationFullPCPUsOnly  = annotationPrefix + "full-pcpus-only"
	AnnotationStaticMemory   = annotationPrefix + "static-memory"
	AnnotationSingleNUMANode = annotationPrefix + "single-numa-node"
	AnnotationTopologyReport = annotationPrefix + "topology-report"
	AnnotationVolumeLimit    = annotationPrefix + "volume-limit"
	AnnotationNodeWatchLag   = annotationPrefix + "node-watch-lag"
)

// Capability is something that a kubelet has unless AnnotationLacks names it.
type Capability string

// The capabilities. NodeInfo is the kubelet's access to its own Node.
const (
	AppArmor          Capability = "AppArmor"
	PodLevelResources Capability = "PodLevelResources"
	NodeInfo          Capability = "NodeInfo"
)

// Upstream's topology manager takes at most 8 zones.
const mostZones, mostCores, mostThreads = 8, 256, 8

// Machine is what those annotations say of one node.
type Machine struct {
	Lacks []Capability
	// DevicePlugins lists the extended resources that the device manager hands out.
	DevicePlugins []v1.ResourceName
	// Zones is the number of NUMA nodes, with Cores in each and Threads in each core. Setting it turns on the static
	// CPU policy.
	Zones, Cores, Threads int
	FullPCPUsOnly         bool
	// StaticMemory turns on that policy of the memory manager.
	StaticMemory bool
	// TopologyScope turns on the policy single-numa-node.
	TopologyScope string
	// TopologyReport is from a change until a NodeResourceTopology shows it. Without it there is none.
	TopologyReport *Delay
	// VolumeLimit is how many volumes can really be attached.
	VolumeLimit  *int
	NodeWatchLag *Delay
}

var errUnknownAnnotation = errors.New("unknown annotation")

// IsUnknownAnnotation reports whether a key has our prefix, and means nothing in a trace.
func IsUnknownAnnotation(key string) bool {
	return strings.HasPrefix(key, annotationPrefix) && errors.Is(new(Behaviour).set(key, ""), errUnknownAnnotation)
}

func (m *Machine) set(key, value string) (err error) {
	switch key {
	case AnnotationLacks:
		m.Lacks = listOf[Capability](value)
		known := []Capability{AppArmor, PodLevelResources, NodeInfo}
		if slices.ContainsFunc(m.Lacks, func(c Capability) bool { return !slices.Contains(known, c) }) {
			return fmt.Errorf("want some of %v", known)
		}
	case AnnotationDevicePlugins:
		m.DevicePlugins = listOf[v1.ResourceName](value)
	case AnnotationCPUs:
		_, _ = fmt.Sscanf(value, "%dx%dx%d", &m.Zones, &m.Cores, &m.Threads) // printing them again checks it
		if fmt.Sprintf("%dx%dx%d", m.Zones, m.Cores, m.Threads) != value || min(m.Zones, m.Cores, m.Threads) < 1 ||
			m.Zones > mostZones || m.Cores > mostCores || m.Threads > mostThreads {
			return fmt.Errorf("want ZONESxCORESxTHREADS, such as 2x8x2, up to %dx%dx%d", mostZones, mostCores, mostThreads)
		}
	case AnnotationFullPCPUsOnly:
		err = parseBool(&m.FullPCPUsOnly, value)
	case AnnotationStaticMemory:
		err = parseBool(&m.StaticMemory, value)
	case AnnotationSingleNUMANode:
		m.TopologyScope = value
		if value != "pod" && value != "container" {
			return errors.New("want the scope: pod or container")
		}
	case AnnotationTopologyReport:
		err = parseDelay(&m.TopologyReport, value)
	case AnnotationNodeWatchLag:
		err = parseDelay(&m.NodeWatchLag, value)
	case AnnotationVolumeLimit:
		m.VolumeLimit = new(int)
		err = parseCount(m.VolumeLimit, value)
	default:
		err = errUnknownAnnotation
	}
	// Annotations are read in the order of their keys, so that of the CPUs has been read before any of these.
	if m.Zones == 0 && (m.FullPCPUsOnly || m.StaticMemory || m.TopologyScope != "" || m.TopologyReport != nil) {
		return errors.New("needs the annotation " + AnnotationCPUs)
	}
	return err
}

func listOf[T ~string](value string) (list []T) {
	for _, field := range strings.Fields(strings.ReplaceAll(value, ",", " ")) {
		list = append(list, T(field))
	}
	return list
}

func parseDelay(into **Delay, value string) error {
	*into = &Delay{}
	return (*into).UnmarshalText([]byte(value))
}

func parseCount(into *int, value string) (err error) {
	*into, err = strconv.Atoi(value)
	if err != nil || *into < 0 {
		return errors.New("want a whole number")
	}
	return nil
}

func parseBool(into *bool, value string) (err error) {
	*into, err = strconv.ParseBool(value)
	if err != nil {
		return errors.New("want true or false")
	}
	return nil
}
