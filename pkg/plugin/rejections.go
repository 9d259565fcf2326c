package plugin

import (
	"strings"

	"github.com/preadmit/preadmit/pkg/admission"
)

// The values of the label "reason" that stand for many reasons.
const (
	reasonOutOfOther = "OutOfOther"
	reasonOther      = "Other"
)

// The values of the label "placed_by".
const (
	placedByPlugin = "plugin"
	placedByOther  = "other"
)

// reasonLabel returns the label for a kubelet's reason. Reasons come from pods'
// status, so only the known ones may become labels.
func (m *instruments) reasonLabel(reason string) string {
	switch {
	case m.knownReasons.Has(reason):
		return reason
	case strings.HasPrefix(reason, admission.OutOfPrefix):
		return reasonOutOfOther
	default:
		return reasonOther
	}
}

// rejected counts a pod that a kubelet rejected.
func (m *instruments) rejected(reason string, placedByUs bool) {
	if !m.enabled {
		return
	}
	placedBy := placedByOther
	if placedByUs {
		placedBy = placedByPlugin
	}
	m.rejections.WithLabelValues(m.reasonLabel(reason), placedBy).Inc()
}

// zeroRejections creates every series at zero, because Prometheus sees no
// increase in a counter that first appears at 1.
func (m *instruments) zeroRejections() {
	for _, reason := range append(admission.Reasons(), reasonOutOfOther, reasonOther) {
		m.rejections.WithLabelValues(reason, placedByPlugin)
		m.rejections.WithLabelValues(reason, placedByOther)
	}
}
