//go:build linux

package suite

import (
	"fmt"

	"github.com/evloop/evloop/cmd/bench/internal/measure"
	"github.com/evloop/evloop/cmd/bench/internal/report"
)

// probe is the program that measures itself, on n timers, posts or jobs.
func probe(what string, n int, flags ...string) contestant {
	return local("probe", flags...).with("-n", fmt.Sprint(n), what)
}

func loopWorkloads(divisor int) []workload {
	const afterFunc = "time.AfterFunc"
	versus := func(std, what string, n int) []contestant {
		return []contestant{probe(what, n), probe(what, n, "-std").asPeer(std)}
	}
	million := 1_000_000 / divisor
	posting := versus("channel", "post", million)
	return []workload{
		{
			name: "timers", title: "CPU per timer start, reset and cancel, of " + count(million),
			contestants: versus(afterFunc, "timers", million), fresh: true, rounds: manyRounds, measure: (*turn).reported,
			metrics: []measure.Metric{measure.CPU, measure.Start, measure.Reset, measure.Cancel, measure.Memory},
			targets: []report.Target{
				atMost(measure.CPU, 0.75, afterFunc), atMost(measure.Start, 0.75, afterFunc),
				atMost(measure.Reset, 0.75, afterFunc), atMost(measure.Cancel, 0.75, afterFunc),
			},
			charted: true,
		},
		{
			name: "lateness", title: "Median lateness of a 100 µs timer",
			contestants: versus(afterFunc, "lateness", 300/divisor), fresh: true, rounds: someRounds, measure: (*turn).reported,
			metrics: []measure.Metric{measure.Late, measure.LateP99, measure.Early},
			targets: []report.Target{atMost(measure.Late, 0.1, afterFunc), atMost(measure.Early, 0)}, charted: true,
		},
		{
			name: "sleep", title: "Iterations spent waiting for a timer of 1 s",
			contestants: []contestant{probe("sleep", 1)}, fresh: true, unpaired: true, rounds: 1, measure: (*turn).reported,
			metrics: []measure.Metric{measure.Turns}, targets: []report.Target{atMost(measure.Turns, 3)},
		},
		{
			name: "post", title: "CPU per Post from 4 goroutines, on 2 cores",
			contestants: []contestant{posting[0].onBothCores(), posting[1].onBothCores()},
			fresh:       true, rounds: manyRounds, measure: (*turn).reported,
			metrics: []measure.Metric{measure.CPU, measure.Rate}, targets: []report.Target{atMost(measure.CPU, 1, "channel")}, charted: true,
		},
	}
}
