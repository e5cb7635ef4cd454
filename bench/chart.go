package main

import (
	"errors"
	"image/color"
	"io"
	"math"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
)

// drawChart writes an SVG with a bar for each row's lead over the best peer. The
// axis is logarithmic, so that a loss points left and weighs as much as a win.
func drawChart(w io.Writer, results []*result) error {
	var names []string
	var lengths plotter.Values
	var ends plotter.XYLabels
	for _, res := range slices.Backward(results) {
		verdicts := res.verdicts()
		if i := slices.IndexFunc(verdicts, func(v *verdict) bool { return v.lead > 0 }); i >= 0 && !verdicts[i].invalid {
			length := math.Log10(verdicts[i].lead)
			ends.XYs = append(ends.XYs, plotter.XY{X: max(length, 0), Y: float64(len(names))})
			ends.Labels = append(ends.Labels, " "+asRatio(verdicts[i].lead))
			names, lengths = append(names, res.name), append(lengths, length)
		}
	}
	if names == nil {
		return errors.New("no row compared fencecache with a peer")
	}
	plot.DefaultFont = font.Font{Typeface: "Liberation", Variant: "Sans"}
	plotter.DefaultFont = plot.DefaultFont
	bars, err := plotter.NewBarChart(lengths, vg.Points(12))
	if err != nil {
		return err
	}
	bars.Horizontal, bars.Color, bars.LineStyle.Width = true, color.RGBA{R: 0x2b, G: 0x6c, B: 0xb0, A: 0xff}, 0
	labels, err := plotter.NewLabels(ends)
	if err != nil {
		return err
	}
	for i := range labels.TextStyle {
		labels.TextStyle[i].YAlign = text.YCenter
	}

	p := plot.New()
	p.Add(bars, labels)
	p.NominalY(names...)
	p.X.Label.Text = "times better than the best peer (left of 1x: the peer wins)"
	p.X.Min, p.X.Max = min(p.X.Min, math.Log10(0.5)), max(p.X.Max, math.Log10(2))
	p.Y.Min, p.Y.Max = -0.5, float64(len(names))-0.5
	var ticks plot.ConstantTicks
	for _, lead := range []float64{0.01, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 1000} {
		ticks = append(ticks, plot.Tick{Value: math.Log10(lead), Label: asRatio(lead)})
	}
	p.X.Tick.Marker = ticks
	svg, err := p.WriterTo(8*vg.Inch, vg.Points(float64(60+18*len(names))), "svg")
	if err != nil {
		return err
	}
	_, err = svg.WriteTo(w)
	return err
}
