//go:build linux

package suite

import (
	"fmt"
	"time"

	"github.com/evloop/evloop/cmd/bench/internal/load"
	"github.com/evloop/evloop/cmd/bench/internal/measure"
	"github.com/evloop/evloop/cmd/bench/internal/process"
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

// helperWorkloads show what the loop's way of sleeping costs the goroutines that work for it.
func helperWorkloads(divisor int) []workload {
	const slack = 1.1
	jobs := probe("work", 50_000/divisor)
	server := local("servers/helpers").listening().with("-tls-addr", process.Placeholder, "-cert", certFile)
	roundTrip := func(name, cores string, c contestant) workload {
		return workload{
			name: name, title: "Round trip of Work, on " + cores,
			contestants: []contestant{c}, fresh: true, rounds: manyRounds, measure: (*turn).reported,
			metrics: []measure.Metric{measure.RoundTrip, measure.CPU}, slack: slack,
		}
	}
	aside := func(name, cores string, c contestant) workload {
		return workload{
			name: name, title: "Reply that needs Work, just after steady traffic, on " + cores,
			contestants: []contestant{c}, rounds: someRounds, measure: afterSteadyTraffic, slack: slack,
			metrics: []measure.Metric{measure.ByWork, measure.ByAdapter, measure.ByChannel, measure.Handshake},
		}
	}
	return []workload{
		roundTrip("work", "1 core", jobs), roundTrip("work-2", "2 cores", jobs.onBothCores()),
		aside("helpers", "1 core", server), aside("helpers-2", "2 cores", server.onBothCores()),
	}
}

// afterSteadyTraffic times single requests that need another goroutine. Each follows traffic
// that is steady enough for the loop to keep its processor while it sleeps, and none comes meanwhile.
func afterSteadyTraffic(t *turn) (measure.Sample, error) {
	traffic, err := load.Open(t.addr(), load.Hello(1), 10)
	if err != nil {
		return nil, err
	}
	defer traffic.Close()
	steps := map[measure.Metric]func() error{
		measure.Handshake: func() error {
			pool, err := load.Open(t.Addrs[1], load.TLS(load.Hello(1), t.tls), 1)
			if err == nil {
				pool.Close()
			}
			return err
		},
	}
	for metric, path := range map[measure.Metric]string{measure.ByWork: "/work", measure.ByAdapter: "/adapted", measure.ByChannel: "/channel"} {
		pool, err := load.Open(t.addr(), load.HelloAt(path), 1)
		if err != nil {
			return nil, err
		}
		defer pool.Close()
		steps[metric] = func() error { return pool.Exchange(1) }
	}
	sample := measure.Sample{}
	for metric, step := range steps {
		took := make([]time.Duration, 5)
		for i := range took {
			if _, err := traffic.Pace(fixedRate, t.Turn/10); err != nil {
				return nil, err
			}
			start := time.Now()
			if err := step(); err != nil {
				return nil, err
			}
			took[i] = time.Since(start)
		}
		sample[metric] = measure.Quantile(took, 0.5)
	}
	return sample, nil
}
