// Package measure names the benchmark's figures and summarises them.
package measure

import (
	"fmt"
	"math"
	"slices"
	"time"
)

// A Metric is one kind of figure. Its value is the heading of its column.
type Metric string

// The metrics. Times are in nanoseconds and sizes in bytes.
const (
	CPU     Metric = "CPU"
	Rate    Metric = "per second"
	Busy    Metric = "core busy"
	P50     Metric = "p50"
	P99     Metric = "p99"
	Memory  Metric = "RSS"
	Slowest Metric = "slowest"
)

// Format writes v to about three digits, in the metric's unit.
func (m Metric) Format(v float64) string {
	switch m {
	case Rate:
		return scaled(v, 1000, "", "k", "M")
	case Busy:
		return fmt.Sprintf("%.0f%%", 100*v)
	case Memory:
		return scaled(v, 1024, " B", " KiB", " MiB")
	default:
		return scaled(v, 1000, " ns", " µs", " ms", " s")
	}
}

func scaled(v, step float64, units ...string) string {
	for len(units) > 1 && math.Abs(v) >= step {
		v, units = v/step, units[1:]
	}
	decimals := 0
	for limit := 100.0; decimals < 2 && v != 0 && math.Abs(v) < limit; limit /= 10 {
		decimals++
	}
	return fmt.Sprintf("%.*f%s", decimals, v, units[0])
}

// A Sample is what one contestant's turn measured.
type Sample map[Metric]float64

// Quantile interpolates the value below which the share q of values lies.
// There must be at least one value.
func Quantile[T time.Duration | float64](values []T, q float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	whole, part := math.Modf(q * float64(len(sorted)-1))
	i := int(whole)
	if part == 0 {
		return float64(sorted[i])
	}
	return (1-part)*float64(sorted[i]) + part*float64(sorted[i+1])
}

// A Spread is the median of some figures and their quartiles.
type Spread struct{ Low, Median, High float64 }

// SpreadOf summarises at least one value.
func SpreadOf(values []float64) Spread {
	return Spread{Quantile(values, 0.25), Quantile(values, 0.5), Quantile(values, 0.75)}
}
