package instances

import (
	"math"
	"slices"
)

// service is how a managed Kubernetes sets up a node by default.
type service struct {
	reservedMilliCPU func(Type) float64
	// reservedMiB includes the eviction threshold.
	reservedMiB func(Type) float64
	// hiddenMemory is the share that the hypervisor and the kernel keep. No vendor publishes it.
	hiddenMemory float64
	// ephemeralGiB is what is left of the default boot disk.
	ephemeralGiB int64
}

const evictionMiB = 100

var services = map[string]service{
	"eks": {sharesOfCores, func(t Type) float64 { return 255 + 11*float64(t.MaxPods) + evictionMiB }, 0.075, 17},
	"gke": {gkeCPU, gkeMemory, 0.03, 43},
	"aks": {aksCPU, func(t Type) float64 { return min(50+20*float64(t.MaxPods), 1024*t.MemoryGiB/4) + evictionMiB }, 0.03, 111},
	// none is for a row that gives allocatable itself.
	"none": {func(Type) float64 { return 0 }, func(Type) float64 { return 0 }, 0, 100},
}

// band is one tier of a reservation: for every unit up to upTo, the amount each is reserved.
type band struct{ upTo, each float64 }

func banded(total float64, bands ...band) (reserved float64) {
	from := 0.0
	for _, b := range bands {
		reserved += float64(max(min(total, b.upTo)-from, 0) * b.each)
		from = b.upTo
	}
	return reserved
}

func sharesOfCores(t Type) float64 {
	return banded(t.CPUs, band{1, 60}, band{2, 10}, band{4, 5}, band{math.MaxFloat64, 2.5})
}

func gkeCPU(t Type) float64 {
	if slices.Contains([]string{"e2-micro", "e2-small", "e2-medium"}, t.Name) { // they share their cores
		return 1060
	}
	return sharesOfCores(t)
}

func gkeMemory(t Type) float64 {
	return 1024*banded(t.MemoryGiB, band{4, 0.25}, band{8, 0.2}, band{16, 0.1}, band{128, 0.06}, band{math.MaxFloat64, 0.02}) + evictionMiB
}

func aksCPU(t Type) float64 {
	return banded(t.CPUs, band{1, 60}, band{2, 40}, band{4, 20}, band{math.MaxFloat64, 10})
}
