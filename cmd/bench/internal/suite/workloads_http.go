//go:build linux

package suite

import (
	"fmt"
	"time"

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
