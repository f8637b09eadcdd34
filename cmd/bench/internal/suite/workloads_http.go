//go:build linux

package suite

import (
	"crypto/tls"
	"fmt"
	"time"

	"github.com/evloop/evloop/cmd/bench/internal/load"
	"github.com/evloop/evloop/cmd/bench/internal/measure"
	"github.com/evloop/evloop/cmd/bench/internal/report"
)

func httpWorkloads(divisor int) []workload {
	fasthttp := goPeer("fasthttp", "fasthttp")
	field := []contestant{httpServer(), nginx(), fasthttp, goPeer("net/http", "nethttp").asMinor(), node("http")}
	hello := func(name, title string, j job, target report.Target) workload {
		j.path, j.connections = "/", 256
		return workload{
			name: name, title: title, contestants: field, tool: "wrk", rounds: manyRounds,
			measure: func(t *turn) (measure.Sample, error) { return t.hello(j) },
			metrics: cpuAndRate, targets: []report.Target{target}, charted: true,
		}
	}
	plain := hello("http", "CPU per HTTP request, wrk, 256 connections", job{}, atMost(measure.CPU, 0.85, "nginx"))
	plain.metrics = cpuAndLatency
	fromBrowser := hello("http-browser", "CPU per HTTP request with a browser's seven headers", job{headers: browser}, atMost(measure.CPU, 0.8, "nginx"))
	fromBrowser.contestants = field[:3]
	waiting := 10000 / divisor
	return []workload{
		plain,
		fromBrowser,
		hello("http-pipelined", "CPU per HTTP request, wrk, pipelined 16 deep", job{depth: 16}, atMost(measure.CPU, 0.45, fasthttp.name)),
		{
			name: "http-delay", title: "Peak RSS under wrk -c" + fmt.Sprint(waiting) + " on /delay?ms=100",
			contestants: field[:1], tool: "wrk", fresh: true, rounds: 1,
			measure: func(t *turn) (measure.Sample, error) { return delayed(t, waiting) },
			metrics: []measure.Metric{measure.Memory, measure.Rate, measure.CPU},
			targets: []report.Target{atMost(measure.Memory, 64<<20)},
		},
	}
}

func delayed(t *turn, connections int) (measure.Sample, error) {
	sample, err := t.meter(func() (int, error) {
		return t.wrk(job{path: "/delay?ms=100", connections: connections}, max(20*t.Turn, time.Second))
	})
	if err != nil {
		return nil, err
	}
	peak, err := t.PeakRSS()
	sample[measure.Memory] = float64(peak)
	return sample, err
}

func overloadWorkloads(divisor int) []workload {
	newcomers := 1000 / divisor
	overload := func(name string, busy, depth int, secure bool) workload {
		field, how := []contestant{httpServer(), goPeer("net/http", "nethttp")}, ""
		if secure {
			field = []contestant{field[0].with("-cert", certFile, "-key", certFile), field[1].with("-cert", certFile)}
			how = "TLS "
		}
		return workload{
			name:        name,
			title:       fmt.Sprintf("Slowest of %s new %sclients, beside %s that pipeline %d deep", count(newcomers), how, count(busy), depth),
			contestants: field, fresh: true, unpaired: true, rounds: fewRounds,
			measure: func(t *turn) (measure.Sample, error) {
				if secure {
					return t.overload(load.TLS(load.Hello(depth), t.tls), busy, newcomers, t.tls)
				}
				return t.overload(load.Hello(depth), busy, newcomers, nil)
			},
			metrics: []measure.Metric{measure.Slowest, measure.P50, measure.Failures, measure.Busy},
			targets: []report.Target{atMost(measure.Slowest, 1, "net/http"), atMost(measure.Failures, 0)},
		}
	}
	// With one request at a time, the load could not keep the loop saturated.
	few, many := 200/divisor, 5000/divisor
	return []workload{
		overload("overload", few, 128, false),
		overload("overload-tls", few, 128, true),
		overload("overload-5000", many, 8, false),
		overload("overload-5000-tls", many, 8, true),
	}
}

func (t *turn) overload(protocol load.Protocol, busy, newcomers int, config *tls.Config) (measure.Sample, error) {
	pool, err := load.Open(t.addr(), protocol, busy)
	if err != nil {
		return nil, err
	}
	defer pool.Close()
	outcome := measure.Sample{}
	spent, err := t.meter(func() (int, error) {
		waits, failed, err := pool.Newcomers(newcomers, config)
		outcome[measure.Slowest], outcome[measure.P50] = measure.Quantile(waits, 1), measure.Quantile(waits, 0.5)
		outcome[measure.Failures] = float64(failed)
		return newcomers, err
	})
	outcome[measure.Busy] = spent[measure.Busy]
	return outcome, err
}
