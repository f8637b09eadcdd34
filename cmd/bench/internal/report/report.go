// Package report turns samples into paired ratios, verdicts, tables and a chart.
package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/evloop/evloop/cmd/bench/internal/measure"
)

// A Report is the outcome of one run.
type Report struct {
	Machine string
	// Base is the name of the entries that were built from an earlier commit, if there are any.
	Base string
	// Rough says that the run was too short and small to judge targets by.
	Rough bool
	// Crowded says that the load often had to wait for its core.
	Crowded bool
	Results []Result
}

// A Result is the outcome of one workload.
type Result struct {
	Name, Title, Section string
	// Metrics are the columns. Contestants are compared by the first.
	Metrics []measure.Metric
	// Entries start with the contestant that is compared with all the others.
	Entries []Entry
	Targets []Target
	Charted bool
}

// An Entry is one contestant's part in a Result.
type Entry struct {
	Name string
	// Samples has one sample for each round, or none if there is a Problem.
	Samples []measure.Sample
	Problem string
	// Missing says that the Problem is only something that is not installed.
	Missing bool
}

// A Target is an upper limit on the first entry's figure, or on its ratio to others'.
type Target struct {
	Metric measure.Metric
	// Against names the contestants whose best is the yardstick. Without any,
	// Limit applies to the figure itself.
	Against []string
	Limit   float64
}

// spread summarises a metric over the rounds, if it was measured.
func (e Entry) spread(m measure.Metric) (measure.Spread, bool) {
	var values []float64
	for _, s := range e.Samples {
		if v, ok := s[m]; ok {
			values = append(values, v)
		}
	}
	if len(values) == 0 {
		return measure.Spread{}, false
	}
	return measure.SpreadOf(values), true
}

// over divides e's figure by other's round by round, which cancels whatever
// slowed the machine for both.
func (e Entry) over(other Entry, m measure.Metric) (measure.Spread, bool) {
	var ratios []float64
	for i := range min(len(e.Samples), len(other.Samples)) {
		if divisor := other.Samples[i][m]; divisor > 0 {
			ratios = append(ratios, e.Samples[i][m]/divisor)
		}
	}
	if len(ratios) == 0 {
		return measure.Spread{}, false
	}
	return measure.SpreadOf(ratios), true
}

func (r Result) entry(name string) Entry {
	if i := slices.IndexFunc(r.Entries, func(e Entry) bool { return e.Name == name }); i >= 0 {
		return r.Entries[i]
	}
	return Entry{Name: name}
}

// A verdict is a Target held against the figures, in words.
type verdict struct{ figure, measured, limit, outcome string }

const (
	met         = "met"
	notMeasured = "not measured"
)

func (r Result) judge(t Target) verdict {
	subject := r.Entries[0]
	v := verdict{figure: fmt.Sprintf("%s of %s", t.Metric, subject.Name), outcome: notMeasured}
	format := t.Metric.Format
	got, known := subject.spread(t.Metric)
	complete := true
	if len(t.Against) > 0 {
		format, known = formatRatio, false
		best := t.Against[0]
		for _, name := range t.Against {
			ratio, ok := subject.over(r.entry(name), t.Metric)
			if ok && (!known || ratio.Median > got.Median) {
				got, best, known = ratio, name, true
			}
			complete = complete && ok
		}
		v.figure += " ÷ " + best
		if len(t.Against) > 1 {
			v.figure += " (best of " + strings.Join(t.Against, ", ") + ")"
		}
	}
	v.limit = format(t.Limit)
	if !known {
		return v
	}
	v.measured = formatSpread(got, format)
	switch {
	case got.Median > t.Limit:
		v.outcome = "**missed**"
	case complete:
		v.outcome = met
	default:
		v.outcome = "not all peers measured"
	}
	return v
}

func formatRatio(v float64) string {
	if v < 0.1 {
		return fmt.Sprintf("%.3f", v)
	}
	return fmt.Sprintf("%.2f", v)
}

func formatSpread(s measure.Spread, format func(float64) string) string {
	if low, high := format(s.Low), format(s.High); low != high {
		return fmt.Sprintf("%s (%s to %s)", format(s.Median), low, high)
	}
	return format(s.Median)
}

// Err names the contestants that failed and, if strict, those that are missing.
// A missed target is not an error, as times depend on the machine.
func (r *Report) Err(strict bool) error {
	var failed []string
	for _, result := range r.Results {
		for _, e := range result.Entries {
			if e.Problem != "" && (strict || !e.Missing) {
				failed = append(failed, e.Name+" in "+result.Name)
			}
		}
	}
	if len(failed) == 0 {
		return nil
	}
	return fmt.Errorf("could not measure %s", strings.Join(failed, "; "))
}
