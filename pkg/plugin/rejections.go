package plugin

import (
	"slices"
	"strings"
)

// reasonLabels bounds a label that comes from pods' status.
var reasonLabels = []string{
	"OutOfcpu", "OutOfmemory", "OutOfephemeral-storage", "OutOfpods", "OutOfOther", "NodePorts", "NodeAffinity", "TaintToleration",
	"Evicted", "SysctlForbidden", "PodOSNotSupported", "TopologyAffinityError", "UnexpectedAdmissionError", "NodeShutdown",
	"PodOSSelectorNodeLabelDoesNotMatch", "SupplementalGroupsPolicyNotSupported", "SMTAlignmentError", "AppArmor",
	"PodLevelResourcesNotSupported", "PodFeatureUnsupported", "VolumeAttachmentLimitExceeded", "Other",
}

func reasonLabel(reason string) string {
	switch {
	case slices.Contains(reasonLabels, reason):
		return reason
	case strings.HasPrefix(reason, "OutOf"):
		return "OutOfOther"
	default:
		return "Other"
	}
}

func (m *instruments) rejected(reason string, placedByUs bool) {
	placedBy := "other"
	if placedByUs {
		placedBy = "plugin"
	}
	if m.enabled {
		m.rejections.WithLabelValues(reasonLabel(reason), placedBy).Inc()
	}
}

// zeroRejections is there because a counter that first appears at 1 shows no increase.
func (m *instruments) zeroRejections() {
	for _, reason := range reasonLabels {
		m.rejections.WithLabelValues(reason, "plugin")
		m.rejections.WithLabelValues(reason, "other")
	}
}
