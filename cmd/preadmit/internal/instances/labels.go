package instances

import (
	"fmt"
	"regexp"

	"k8s.io/apimachinery/pkg/labels"
)

var (
	awsName   = regexp.MustCompile(`^(([a-z]+)(\d+)[a-z-]*)\.(.+)$`)
	azureName = regexp.MustCompile(`^Standard_([A-Z])[A-Z]*\d+.*?(?:_v(\d+))?$`)
)

// karpenterLabels returns the labels that Karpenter's providers give a node of this type. NodePools and pods
// select by them.
func (t Type) karpenterLabels() labels.Set {
	cpus := fmt.Sprint(t.CPUs)
	mebibytes := fmt.Sprintf("%.0f", 1024*t.MemoryGiB)
	all := labels.Set{}
	if part := awsName.FindStringSubmatch(t.Name); part != nil && t.Service == "eks" {
		for _, prefix := range []string{"karpenter.k8s.aws/instance-", "eks.amazonaws.com/instance-"} {
			all = labels.Merge(all, labels.Set{
				prefix + "family":     part[1],
				prefix + "category":   part[2],
				prefix + "generation": part[3],
				prefix + "size":       part[4],
				prefix + "cpu":        cpus,
				prefix + "memory":     mebibytes,
				prefix + "hypervisor": "nitro",
			})
			if t.GPUs > 0 {
				all[prefix+"gpu-count"] = fmt.Sprint(t.GPUs)
				all[prefix+"gpu-manufacturer"] = "nvidia"
			}
		}
	} else if part := azureName.FindStringSubmatch(t.Name); part != nil {
		const prefix = "karpenter.azure.com/sku-"
		all = labels.Set{
			prefix + "name":    t.Name,
			prefix + "family":  part[1],
			prefix + "version": part[2],
			prefix + "cpu":     cpus,
			prefix + "memory":  mebibytes,
		}
		if t.GPUs > 0 {
			all[prefix+"gpu-count"] = fmt.Sprint(t.GPUs)
			all[prefix+"gpu-manufacturer"] = "nvidia"
		}
	}
	return all
}
