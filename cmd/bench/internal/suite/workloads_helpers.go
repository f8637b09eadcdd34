//go:build linux

package suite

import (
	"time"

	"github.com/evloop/evloop/cmd/bench/internal/load"
	"github.com/evloop/evloop/cmd/bench/internal/measure"
	"github.com/evloop/evloop/cmd/bench/internal/process"
)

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
