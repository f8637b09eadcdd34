package report

import (
	"encoding/xml"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/cmd/bench/internal/measure"
)

func entry(name string, m measure.Metric, rounds ...float64) Entry {
	e := Entry{Name: name}
	for _, v := range rounds {
		e.Samples = append(e.Samples, measure.Sample{m: v})
	}
	return e
}

func cpuResult(entries ...Entry) Result {
	return Result{Name: "echo", Title: "Echo", Metrics: []measure.Metric{measure.CPU}, Entries: entries, Charted: true}
}

func TestRatiosArePairedByRound(t *testing.T) {
	// The ratio of the medians would be 1.
	ratio, ok := entry("a", measure.CPU, 10, 20, 40).over(entry("b", measure.CPU, 20, 40, 10), measure.CPU)
	require.True(t, ok)
	assert.Equal(t, 0.5, ratio.Median)
}

func TestTargetIsJudgedAgainstTheBestPeer(t *testing.T) {
	r := cpuResult(entry("ours", measure.CPU, 90), entry("slow", measure.CPU, 200), entry("fast", measure.CPU, 100),
		Entry{Name: "absent", Problem: "not installed", Missing: true})
	judge := func(limit float64, against ...string) verdict {
		return r.judge(Target{Metric: measure.CPU, Limit: limit, Against: against})
	}
	assert.Equal(t, verdict{"CPU of ours ÷ fast (best of slow, fast)", "0.90", "0.80", "**missed**"}, judge(0.8, "slow", "fast"))
	assert.Equal(t, "met", judge(0.9, "slow", "fast").outcome)
	assert.Equal(t, "not all peers measured", judge(0.8, "slow", "absent").outcome)
	assert.Equal(t, notMeasured, judge(0.8, "absent").outcome)
	assert.Equal(t, verdict{"CPU of ours", "90.0 ns", "89.0 ns", "**missed**"}, judge(89))
}

func TestMissingPeerIsNamedAndFailsOnlyAStrictRun(t *testing.T) {
	r := Report{Results: []Result{cpuResult(entry("ours", measure.CPU, 1), Entry{Name: "Node", Problem: "node is not installed", Missing: true})}}
	assert.Contains(t, r.Markdown(), "No figures for Node: node is not installed")
	assert.NoError(t, r.Err(false))
	assert.EqualError(t, r.Err(true), "could not measure Node in echo")

	r.Results[0].Entries[1].Missing = false
	assert.EqualError(t, r.Err(false), "could not measure Node in echo")
}

func TestNamesStayTextInTablesAndChart(t *testing.T) {
	const name = "<b>a|b&"
	r := Report{Results: []Result{cpuResult(entry("ours", measure.CPU, 100), entry(name, measure.CPU, 50))}}
	assert.Contains(t, r.Markdown(), `| &lt;b&gt;a\|b&amp; | 50.0 ns | 2.00 `)

	svg, err := r.SVG()
	require.NoError(t, err)
	var chart struct {
		Bars []struct {
			Text []string `xml:"text"`
			Rect struct {
				Width float64 `xml:"width,attr"`
			} `xml:"rect"`
		} `xml:"g>g"`
	}
	require.NoError(t, xml.Unmarshal(svg, &chart))
	require.Len(t, chart.Bars, 2)
	assert.Equal(t, []string{name, "50.0 ns"}, chart.Bars[0].Text)
	assert.Equal(t, 2*chart.Bars[0].Rect.Width, chart.Bars[1].Rect.Width)
}

func TestPublishedFiguresNameTheBestPeerAndNoTargetOrCommit(t *testing.T) {
	result := cpuResult(entry("ours", measure.CPU, 90), entry("slow", measure.CPU, 200), entry("fast", measure.CPU, 100),
		entry("abc123", measure.CPU, 60))
	result.Section = "Echoes"
	result.Targets = []Target{{Metric: measure.CPU, Limit: 0.8, Against: []string{"fast"}}}
	r := Report{Machine: "an abacus", Base: "abc123", Results: []Result{result}}

	page, err := r.Insert("before\n" + summaryBegins + "old figures\n" + summaryEnds + "after\n")
	require.NoError(t, err)
	assert.Equal(t, "before\n"+summaryBegins+`
Measured on an abacus.

### Echoes

| Workload | evloop | Compared with | Ratio | Ratios to the others |
|---|---|---|---|---|
| Echo | 90.0 ns | fast, 100 ns | **0.90** | slow 0.45 |

`+summaryEnds+"after\n", page)
	svg, err := r.SVG()
	require.NoError(t, err)
	assert.NotContains(t, string(svg), "abc123")

	assert.Contains(t, r.Markdown(), "**missed**")
	assert.Regexp(t, `\| abc123 +\| 60.0 ns +\| 1.50 `, r.Markdown())

	_, err = r.Insert("a page without the marks")
	assert.Error(t, err)
}
