package admission

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	v1helper "k8s.io/kubernetes/pkg/apis/core/v1/helper"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"
)

// The resources that every node has, in the order that the kubelet checks them.
const (
	slotPods = iota
	slotCPU
	slotMemory
	slotStorage
	coreSlots
)

// resourceKey names a resource. Core resources are found by slot, which keeps
// string comparisons out of the common case.
type resourceKey struct {
	slot int // coreSlots for a scalar resource
	name v1.ResourceName
}

var coreKeys = [coreSlots]resourceKey{
	{slot: slotPods, name: v1.ResourcePods},
	{slot: slotCPU, name: v1.ResourceCPU},
	{slot: slotMemory, name: v1.ResourceMemory},
	{slot: slotStorage, name: v1.ResourceEphemeralStorage},
}

// scalar is an amount of hugepages or of an extended resource.
type scalar struct {
	name   v1.ResourceName
	amount int64
}

// resources holds amounts in the kubelet's units: millicores, bytes and counts.
type resources struct {
	core    [coreSlots]int64
	scalars []scalar // sorted by name; never changed in place, so copies may share it
}

func newResources(list v1.ResourceList) resources {
	var r resources
	for name, quantity := range list {
		switch name {
		case v1.ResourcePods:
			r.core[slotPods] = quantity.Value()
		case v1.ResourceCPU:
			r.core[slotCPU] = quantity.MilliValue()
		case v1.ResourceMemory:
			r.core[slotMemory] = quantity.Value()
		case v1.ResourceEphemeralStorage:
			r.core[slotStorage] = quantity.Value()
		default:
			// No node lists a device class. A claim supplies it, and the kubelet leaves it to that claim.
			isDeviceClass := strings.HasPrefix(string(name), resourcev1.ResourceDeviceClassPrefix)
			if schedutil.IsScalarResourceName(name) && !isDeviceClass {
				r.scalars = append(r.scalars, scalar{name: name, amount: quantity.Value()})
			}
		}
	}
	slices.SortFunc(r.scalars, func(a, b scalar) int { return cmp.Compare(a.name, b.name) })
	return r
}

// len and key enumerate the resources in r, core ones first.
func (r *resources) len() int { return coreSlots + len(r.scalars) }

func (r *resources) key(i int) resourceKey {
	if i < coreSlots {
		return coreKeys[i]
	}
	return resourceKey{slot: coreSlots, name: r.scalars[i-coreSlots].name}
}

func (r *resources) get(key resourceKey) int64 {
	if key.slot < coreSlots {
		return r.core[key.slot]
	}
	amount, _ := r.scalar(key.name)
	return amount
}

func (r *resources) scalar(name v1.ResourceName) (amount int64, listed bool) {
	for _, s := range r.scalars {
		if s.name == name {
			return s.amount, true
		}
	}
	return 0, false
}

// appendTo appends the amounts as text.
func (r *resources) appendTo(text []byte) []byte {
	for _, amount := range r.core {
		text = strconv.AppendInt(text, amount, 10)
		text = append(text, ' ')
	}
	for _, s := range r.scalars {
		text = fmt.Appendf(text, "%s=%d ", s.name, s.amount)
	}
	return text
}

// merge folds other into r, resource by resource.
func (r *resources) merge(other *resources, combine func(a, b int64) int64) {
	for slot, amount := range other.core {
		r.core[slot] = combine(r.core[slot], amount)
	}
	if len(other.scalars) == 0 {
		return
	}
	r.scalars = slices.Clone(r.scalars)
	for _, s := range other.scalars {
		i, found := slices.BinarySearchFunc(r.scalars, s.name, func(a scalar, name v1.ResourceName) int {
			return cmp.Compare(a.name, name)
		})
		if found {
			r.scalars[i].amount = combine(r.scalars[i].amount, s.amount)
		} else {
			r.scalars = slices.Insert(r.scalars, i, s)
		}
	}
}

func sum(a, b int64) int64     { return a + b }
func greater(a, b int64) int64 { return max(a, b) }

func keyOf(name v1.ResourceName) resourceKey {
	if i := slices.IndexFunc(coreKeys[:], func(key resourceKey) bool { return key.name == name }); i >= 0 {
		return coreKeys[i]
	}
	return resourceKey{slot: coreSlots, name: name}
}

// only returns an amount of one resource.
func only(name v1.ResourceName, amount int64) (r resources) {
	if key := keyOf(name); key.slot < coreSlots {
		r.core[key.slot] = amount
	} else {
		r.scalars = []scalar{{name: name, amount: amount}}
	}
	return r
}

// IsDevice reports whether a resource is an extended one, which a pod asks for in whole units.
func IsDevice(name v1.ResourceName) bool { return v1helper.IsExtendedResourceName(name) }
