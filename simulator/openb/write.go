package openb

import (
	"fmt"
	"io"
	"strings"

	"github.com/preadmit/preadmit/internal/table"
)

// String is a table of the placements.
func (c *Comparison) String() string {
	rows := [][]string{{"PLACEMENT", "GPUS ALLOCATED", "STDDEV", "SEEDS"}}
	for _, r := range c.Results {
		spread := r.GPUAllocationPercent
		rows = append(rows, []string{r.Placement, fmt.Sprintf("%.2f%%", spread.Mean), fmt.Sprintf("%.2f", spread.Stddev), table.Exact(len(r.Runs))})
	}
	return table.Text(rows)
}

// WriteSeeds writes CSV, with a row for each placement and seed.
func (c *Comparison) WriteSeeds(w io.Writer) error {
	return table.CSV(w, []string{"placement", "seed", "gpu_allocation_percent", "placed", "dropped"}, func(yield func([]string) bool) {
		for _, r := range c.Results {
			for _, run := range r.Runs {
				if !yield([]string{r.Placement, fmt.Sprint(run.Seed), percent(run.GPUAllocationPercent), table.Exact(run.Placed), table.Exact(run.Dropped)}) {
					return
				}
			}
		}
	})
}

// WritePods writes CSV, with a row for each placement, seed and pod. It needs Options.KeepPods.
func (c *Comparison) WritePods(w io.Writer) error {
	heading := []string{"placement", "seed", "arrival", "pod", "cpu_milli", "memory_mib", "num_gpu", "gpu_milli", "node", "gpus", "arrived_percent", "allocated_percent"}
	return table.CSV(w, heading, func(yield func([]string) bool) {
		for _, r := range c.Results {
			for _, run := range r.Runs {
				for i, p := range run.Pods {
					if !yield([]string{
						r.Placement, fmt.Sprint(run.Seed), table.Exact(i), p.Name,
						table.Exact(p.MilliCPU), table.Exact(p.MemoryBytes >> 20), table.Exact(p.GPUs), table.Exact(p.MilliPerGPU),
						p.Node, strings.ReplaceAll(strings.Trim(fmt.Sprint(p.Devices), "[]"), " ", "|"), percent(p.ArrivedPercent), percent(p.AllocatedPercent),
					}) {
						return
					}
				}
			}
		}
	})
}

func percent(value float64) string { return fmt.Sprintf("%.4f", value) }
