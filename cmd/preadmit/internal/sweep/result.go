package sweep

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/preadmit/preadmit/simulator"
	"github.com/preadmit/preadmit/simulator/trace"
)

// tail is what a 95% interval leaves out on each side.
const tail = 0.025

// Result has a Cell for each combination of settings.
type Result struct {
	APIVersion string             `json:"apiVersion"`
	Seeds      int                `json:"seeds"`
	Cells      []Cell             `json:"cells"`
	Unmodelled []trace.Unmodelled `json:"unmodelled"`
}

// Cell is one combination, over all seeds. Its estimates are means, but for the two percentiles.
type Cell struct {
	Settings []Choice `json:"settings"`
	// Finished counts the seeds in which every workload finished.
	Finished         int                 `json:"finished"`
	BlockedBy        []simulator.Blocker `json:"blockedBy"`
	Rejected         Estimate            `json:"rejected"`
	Running          Estimate            `json:"running"`
	Pending          Estimate            `json:"pending"`
	FinishP50Seconds Estimate            `json:"finishP50Seconds"`
	FinishP99Seconds Estimate            `json:"finishP99Seconds"`
	PeakNodes        Estimate            `json:"peakNodes"`
	NodeHours        Estimate            `json:"nodeHours"`
	Cost             Estimate            `json:"cost"`
	HeldBackCPUs     Estimate            `json:"heldBackCPUs"`
}

// Choice is an axis and its value.
type Choice struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Estimate has a 95% confidence interval. What is unknown or unbounded is nil.
type Estimate struct {
	Value *float64 `json:"value"`
	Low   *float64 `json:"low"`
	High  *float64 `json:"high"`
}

func summarise(grid Grid, samples []Sample) *Result {
	result := &Result{APIVersion: trace.APIVersion, Seeds: grid.Seeds}
	for runs := range slices.Chunk(samples, grid.Seeds) {
		cell := cellOf(runs)
		for i, choice := range grid.choices(len(result.Cells)) {
			cell.Settings = append(cell.Settings, Choice{grid.Axes[i].Name, grid.Axes[i].Values[choice]})
		}
		result.Cells = append(result.Cells, cell)
	}
	return result
}

func cellOf(runs []Sample) (c Cell) {
	column := func(figure func(Sample) float64) (values []float64) {
		for _, run := range runs {
			values = append(values, figure(run))
		}
		return values
	}
	times := column(func(s Sample) float64 {
		if !s.Finished {
			return math.Inf(1)
		}
		c.Finished++
		return s.RolloutSeconds
	})
	c.BlockedBy = []simulator.Blocker{}
	for _, run := range runs {
		c.BlockedBy = append(c.BlockedBy, slices.DeleteFunc(slices.Clone(run.BlockedBy), func(b simulator.Blocker) bool { return slices.Contains(c.BlockedBy, b) })...)
	}
	slices.Sort(times)
	c.FinishP50Seconds = percentile(times, 50)
	c.FinishP99Seconds = percentile(times, 99)
	c.Rejected = mean(column(func(s Sample) float64 { return float64(s.Rejected) }))
	c.Running = mean(column(func(s Sample) float64 { return float64(s.Running) }))
	c.Pending = mean(column(func(s Sample) float64 { return float64(s.Pending) }))
	c.PeakNodes = mean(column(func(s Sample) float64 { return float64(s.PeakNodes) }))
	c.NodeHours = mean(column(func(s Sample) float64 { return s.NodeHours }))
	c.HeldBackCPUs = mean(column(func(s Sample) float64 { return float64(s.HeldBackMilliCPU) / 1000 }))
	if !slices.ContainsFunc(runs, func(s Sample) bool { return s.Cost == nil }) {
		c.Cost = mean(column(func(s Sample) float64 { return *s.Cost }))
	}
	return c
}

// mean returns the mean with its Student's t interval, cut off at zero.
func mean(values []float64) Estimate {
	n := float64(len(values))
	center, deviation := stat.MeanStdDev(values, nil)
	if n < 2 {
		return Estimate{Value: known(center)}
	}
	margin := distuv.StudentsT{Sigma: 1, Nu: n - 1}.Quantile(1-tail) * deviation / math.Sqrt(n)
	return Estimate{known(center), known(max(center-margin, 0)), known(center + margin)}
}

// percentile is by nearest rank. Its interval is between two of the values, and
// assumes no distribution, so too few seeds leave an end open.
func percentile(sorted []float64, percent int) Estimate {
	n := len(sorted)
	e := Estimate{Value: known(sorted[(n*percent+99)/100-1])}
	below := distuv.Binomial{N: float64(n), P: float64(percent) / 100}
	for i, value := range sorted {
		chance := below.CDF(float64(i)) // that this value lies above the true percentile
		if chance <= tail {
			e.Low = known(value)
		} else if chance >= 1-tail {
			e.High = known(value)
			break
		}
	}
	return e
}

// known returns a value for an Estimate. It rounds away the last bits, in which machines can differ.
func known(value float64) *float64 {
	if math.IsInf(value, 0) {
		return nil
	}
	return new(math.Round(value*1e6) / 1e6)
}
