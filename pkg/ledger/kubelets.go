package ledger

// What a kubelet cannot run, no wait mends. A pod that is refused for that is
// woken when some node changes so that it could.

import (
	"cmp"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/preadmit/preadmit/pkg/admission"
	"github.com/preadmit/preadmit/pkg/apis/config"
)

// Declarations is what an operator has said of kubelets. It is immutable.
type Declarations struct {
	args      *config.KubeletAdmissionArgs
	selectors []labels.Selector
}

// Declare reads arguments that have their defaults set.
func Declare(args *config.KubeletAdmissionArgs) (*Declarations, error) {
	d := &Declarations{args: args}
	for _, kubelet := range args.Kubelets {
		selector, err := selectorOf(kubelet.NodeSelector)
		if err != nil {
			return nil, err
		}
		d.selectors = append(d.selectors, selector)
	}
	return d, nil
}

func selectorOf(selector *metav1.LabelSelector) (labels.Selector, error) {
	return metav1.LabelSelectorAsSelector(cmp.Or(selector, &metav1.LabelSelector{}))
}

// of merges the entries that select a node. The first to set a field decides it.
func (d *Declarations) of(node *v1.Node) (merged config.Kubelet) {
	for i, entry := range d.args.Kubelets {
		if !d.selectors[i].Matches(labels.Set(node.Labels)) {
			continue
		}
		merged.AppArmor, merged.CPUManager = cmp.Or(merged.AppArmor, entry.AppArmor), cmp.Or(merged.CPUManager, entry.CPUManager)
		if merged.AllowedUnsafeSysctls == nil {
			merged.AllowedUnsafeSysctls = entry.AllowedUnsafeSysctls
		}
		if merged.Margin == nil {
			merged.Margin = entry.Margin
		}
	}
	return merged
}

// Kubelet returns what the node can run.
func (d *Declarations) Kubelet(node *v1.Node) *admission.Kubelet {
	declared := d.of(node)
	settings := admission.Settings{AllowedUnsafeSysctls: declared.AllowedUnsafeSysctls, AppArmor: declared.AppArmor}
	if manager := declared.CPUManager; manager != nil && *manager.FullPCPUsOnly {
		settings.CPUGroup = manager.ThreadsPerCore
	}
	if d.args.UnknownCapabilities == config.Refuse {
		settings.AppArmor = cmp.Or(settings.AppArmor, new(false))
		settings.AllowedUnsafeSysctls = append([]string{}, settings.AllowedUnsafeSysctls...)
	}
	return admission.NewKubelet(node, settings)
}

// Books returns the node's books with no pod on it.
func (d *Declarations) Books(node *v1.Node) admission.Node {
	version := node.Status.NodeInfo.KubeletVersion
	return admission.NewNode(node, d.args.OverheadAccounting == config.OverheadByKubeletVersion &&
		admission.CountsOverheadTwice(version) && !admission.HasFix(version, d.args.OverheadFixedIn))
}

// margin returns the room that is kept free on the node for good, or nil.
func (d *Declarations) margin(node *v1.Node) *admission.Pod {
	if margin := d.of(node).Margin; len(margin) > 0 {
		return admission.Room(margin)
	}
	return nil
}

func (s *Statement) refuseUnsupported(c *Candidate) *Refusal {
	rejection := s.runs.Check(c.needs)
	if rejection == nil {
		return nil
	}
	refusal := &Refusal{Node: s.node.Name, Cause: Unsupported, Rejection: rejection, statement: s}
	if !s.sameNode {
		refusal.retryAt = c.now.Add(catchUpTime)
	}
	return refusal
}

// wakeUnsupported follows a change to the account's node.
func (l *Ledger) wakeUnsupported(a *account, at time.Time) {
	l.kubeletsRevision = l.advance(at)
	for uid, c := range l.unsupported {
		if a.runs.Check(c.needs) == nil {
			delete(l.unsupported, uid)
			l.wakeSoon(c, at)
		}
	}
}
