package report

import (
	"bytes"
	"cmp"
	_ "embed" // for the chart's template
	"html/template"
	"math"
	"slices"
)

//go:embed chart.svg.tmpl
var chartSource string

var chartTemplate = template.Must(template.New("chart").Parse(chartSource))

// The chart is a grid of panels, one for each workload. Sizes are in pixels.
const (
	columns     = 2
	margin      = 20
	header      = 70
	panelWidth  = 420
	panelHeader = 40
	panelGap    = 18
	barPitch    = 20
	longestBar  = 230
)

type chart struct {
	Machine       string
	Width, Height int
	Panels        []panel
}

type panel struct {
	X, Y  int
	Title string
	Bars  []bar
}

type bar struct {
	Y                 int
	Name, Figure      string
	Ours              bool
	Length, Low, High float64
}

// SVG returns bar charts of the charted workloads. They follow the viewer's
// colour scheme, on a background of their own, so they suit any page.
func (r *Report) SVG() ([]byte, error) {
	c := chart{Machine: r.Machine, Width: columns*panelWidth + 2*margin, Height: header}
	for _, result := range r.Results {
		if bars := result.bars(r.Base); result.Charted && len(bars) > 0 {
			c.Panels = append(c.Panels, panel{Title: result.Title, Bars: bars})
		}
	}
	for row := range slices.Chunk(c.Panels, columns) {
		tallest := 0
		for i := range row {
			row[i].X, row[i].Y = margin+i*panelWidth, c.Height
			tallest = max(tallest, len(row[i].Bars))
		}
		c.Height += panelHeader + (tallest-1)*barPitch + panelGap
	}
	var svg bytes.Buffer
	err := chartTemplate.Execute(&svg, c)
	return svg.Bytes(), err
}

// bars has the best first, on a scale that starts at zero, and leaves out the earlier commit.
func (r Result) bars(base string) []bar {
	var bars []bar
	metric, most := r.Metrics[0], math.SmallestNonzeroFloat64
	for i, e := range r.Entries {
		if s, ok := e.spread(metric); ok && e.Name != base {
			bars = append(bars, bar{
				Name: e.Name, Figure: metric.Format(s.Median), Ours: i == 0,
				Length: s.Median, Low: s.Low, High: s.High,
			})
			most = max(most, s.High)
		}
	}
	slices.SortStableFunc(bars, func(a, b bar) int { return cmp.Compare(a.Length, b.Length) })
	pixels := func(v float64) float64 { return math.Round(10*longestBar*max(v, 0)/most) / 10 }
	for i := range bars {
		b := &bars[i]
		b.Y, b.Length, b.Low, b.High = panelHeader+(i-1)*barPitch+4, pixels(b.Length), pixels(b.Low), pixels(b.High)
	}
	return bars
}
