// Package curves plots a benchmark's GPU allocation against the demand that had arrived.
package curves

import (
	"io"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"

	"github.com/preadmit/preadmit/simulator/openb"
)

// firstPercent leaves out the start, where every placement allocates all that arrives.
const firstPercent = 70

// Write draws a line for each placement, in a format such as svg, png or pdf.
func Write(w io.Writer, comparison *openb.Comparison, format string) error {
	p := plot.New()
	p.X.Label.Text, p.Y.Label.Text = "Arrived GPU demand, % of capacity", "Allocated GPUs, %"
	p.Add(plotter.NewGrid())
	for i, result := range comparison.Results {
		var points plotter.XYs
		for _, point := range result.Curve {
			if point.ArrivedPercent >= firstPercent {
				points = append(points, plotter.XY{X: float64(point.ArrivedPercent), Y: point.AllocatedPercent})
			}
		}
		line, err := plotter.NewLine(points)
		if err != nil {
			return err
		}
		line.Color, line.Dashes, line.Width = plotutil.DarkColors[i%len(plotutil.DarkColors)], plotutil.Dashes(i/len(plotutil.DarkColors)), vg.Points(1.5)
		p.Add(line)
		p.Legend.Add(result.Placement, line)
	}
	p.X.Min, p.Y.Max = firstPercent, 100
	image, err := p.WriterTo(18*vg.Centimeter, 11*vg.Centimeter, format)
	if err == nil {
		_, err = image.WriteTo(w)
	}
	return err
}
