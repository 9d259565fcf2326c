// Package curves plots a benchmark: allocation against the demand that had arrived, or the cluster over time.
package curves

import (
	"io"
	"math"
	"strconv"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/preadmit/preadmit/simulator/openb"
)

// firstPercent leaves out the start, where every placement allocates all that arrives.
const firstPercent = 70

// Write draws a line for each placement, in a format such as svg, png or pdf.
func Write(w io.Writer, comparison *openb.Comparison, format string) error {
	var rows [][]*plot.Plot
	height := 11 * vg.Centimeter
	var err error
	if comparison.Timed {
		rows, err = overTime(comparison)
		height = 16 * vg.Centimeter
	} else {
		rows, err = overDemand(comparison)
	}
	if err != nil {
		return err
	}
	// The legend goes below the panels, where it can hide no line.
	legend := plot.NewLegend()
	for i, result := range comparison.Results {
		legend.Add(result.Placement, &plotter.Line{LineStyle: styleOf(i)})
	}
	below := vg.Length(len(comparison.Results)) * legend.TextStyle.Height("X")
	canvas, err := draw.NewFormattedCanvas(18*vg.Centimeter, height+below, format)
	if err != nil {
		return err
	}
	const gap = 3 * vg.Millimeter
	tiles := draw.Tiles{Rows: len(rows), Cols: len(rows[0]), PadX: gap, PadY: gap, PadTop: gap, PadRight: gap, PadBottom: below + gap}
	legend.Left = true
	legend.XOffs = 5 * gap
	legend.YOffs = gap / 2
	legend.Draw(draw.New(canvas))
	for i, row := range plot.Align(rows, tiles, draw.New(canvas)) {
		for j, tile := range row {
			rows[i][j].Draw(tile)
		}
	}
	_, err = canvas.WriteTo(w)
	return err
}

func overDemand(comparison *openb.Comparison) ([][]*plot.Plot, error) {
	resource := strings.ToUpper(comparison.Resource)
	p, err := panel(comparison, "Arrived "+resource+" demand, % of capacity", "Allocated "+resource+"s, %", func(r openb.Result) (points plotter.XYs) {
		for _, point := range r.Curve {
			if point.ArrivedPercent >= firstPercent || r.Curve[len(r.Curve)-1].ArrivedPercent <= firstPercent {
				points = append(points, plotter.XY{X: float64(point.ArrivedPercent), Y: point.AllocatedPercent})
			}
		}
		return points
	})
	p.Y.Max = 100
	return [][]*plot.Plot{{p}}, err
}

func overTime(comparison *openb.Comparison) ([][]*plot.Plot, error) {
	const secondsInADay = 86400
	rows := make([][]*plot.Plot, 3)
	for i, series := range []struct {
		label string
		of    func(openb.Sample) float64
	}{
		{"Allocated GPUs, %", func(s openb.Sample) float64 { return s.GPUPercent }}, {"Nodes in use", func(s openb.Sample) float64 { return s.Nodes }},
		{"Allocated CPU, %", func(s openb.Sample) float64 { return s.CPUPercent }}, {"Waiting pods", func(s openb.Sample) float64 { return s.Waiting }},
		{"Allocated memory, %", func(s openb.Sample) float64 { return s.MemoryPercent }}, {"Fragmented GPUs", func(s openb.Sample) float64 { return s.Fragmentation.GPUs }},
	} {
		p, err := panel(comparison, "Days", series.label, func(r openb.Result) (points plotter.XYs) {
			for _, sample := range r.Timeline {
				points = append(points, plotter.XY{X: sample.Seconds / secondsInADay, Y: series.of(sample)})
			}
			return points
		})
		if err != nil {
			return nil, err
		}
		p.X.Min = 0
		p.Y.Min = 0
		p.Y.Max = max(p.Y.Max, 1)
		rows[i/2] = append(rows[i/2], p)
	}
	return rows, nil
}

// styleOf gives each line its own dashes, so that it can be told apart in grey.
func styleOf(i int) draw.LineStyle {
	return draw.LineStyle{Color: plotutil.DarkColors[i%len(plotutil.DarkColors)], Dashes: plotutil.Dashes(i), Width: vg.Points(1.2)}
}

func panel(comparison *openb.Comparison, x, y string, points func(openb.Result) plotter.XYs) (*plot.Plot, error) {
	p := plot.New()
	p.X.Label.Text = x
	p.Y.Label.Text = y
	p.X.Tick.Marker = plot.TickerFunc(roundTicks)
	p.Y.Tick.Marker = plot.TickerFunc(roundTicks)
	p.Add(plotter.NewGrid())
	for i, result := range comparison.Results {
		line, err := plotter.NewLine(points(result))
		if err != nil {
			return p, err
		}
		line.LineStyle = styleOf(i)
		p.Add(line)
	}
	return p, nil
}

// roundTicks steps by 1, 2 or 5 times a power of ten. The library's own would mark 20, 80 and 140.
func roundTicks(low, high float64) (ticks []plot.Tick) {
	const mostSteps = 7
	exponent := math.Floor(math.Log10((high - low) / mostSteps))
	var step float64
	for _, factor := range []float64{10, 5, 2, 1} {
		if candidate := factor * math.Pow(10, exponent); candidate*mostSteps >= high-low {
			step = candidate
		}
	}
	decimals := max(int(-math.Floor(math.Log10(step)+0.1)), 0)
	for i := math.Ceil(low / step); i*step <= high; i++ {
		ticks = append(ticks, plot.Tick{Value: i * step, Label: strconv.FormatFloat(i*step, 'f', decimals, 64)})
	}
	return ticks
}
