//go:build linux

package suite

import (
	"time"

	"github.com/evloop/evloop/cmd/bench/internal/load"
	"github.com/evloop/evloop/cmd/bench/internal/measure"
	"github.com/evloop/evloop/cmd/bench/internal/report"
)

func echoWorkloads(divisor int) []workload {
	goPeers := []string{"gnet", "nbio", "netpoll", "net"}
	field := []contestant{echoServer(), libuv()}
	for _, name := range goPeers {
		field = append(field, goPeer(name, name))
	}
	field = append(field, node("echo"))

	echo := func(name, title string, size, connections int, targets ...report.Target) workload {
		return workload{
			name: name, title: title, contestants: field, rounds: manyRounds,
			metrics: cpuAndLatency, targets: targets, charted: true,
			measure: func(t *turn) (measure.Sample, error) { return t.exchange(load.Echo(size), connections) },
		}
	}
	steady := func(name string, perSecond int, limit float64) workload {
		return workload{
			name: name, title: "CPU per echo of 64 B at a steady " + count(perSecond) + " a second",
			contestants: field[:2], rounds: manyRounds, charted: true,
			measure: func(t *turn) (measure.Sample, error) { return t.paced(load.Echo(64), perSecond) },
			metrics: []measure.Metric{measure.CPU, measure.Busy, measure.P50, measure.P99},
			targets: []report.Target{atMost(measure.CPU, limit, "libuv")},
		}
	}
	asLibuv, belowGo := atMost(measure.CPU, 1, "libuv"), atMost(measure.CPU, 0.8, goPeers...)
	crowd, idlers := 5000/divisor, 15000/divisor
	return []workload{
		steady("steady-15000", 15000, 0.95),
		steady("steady-2000", 2000, 1.1),
		echo("echo-1", "CPU per echo of 64 B, 1 connection", 64, 1),
		echo("echo-100", "CPU per echo of 64 B, 100 connections", 64, 100, asLibuv, belowGo),
		echo("echo-5000", "CPU per echo of 64 B, "+count(crowd)+" connections", 64, crowd, asLibuv, belowGo),
		echo("echo-16k", "CPU per echo of 16 KiB, 100 connections", 16<<10, 100, asLibuv),
		{
			name: "churn", title: "CPU per connection: accept, echo, close",
			contestants: field, rounds: manyRounds, measure: churn,
			metrics: cpuAndRate, targets: []report.Target{atMost(measure.CPU, 1.05, "libuv")}, charted: true,
		},
		{
			name: "idle", title: "RSS per idle connection, at " + count(idlers),
			contestants: field, fresh: true, rounds: 1,
			measure: func(t *turn) (measure.Sample, error) { return t.idleOn(load.Echo(64), idlers) },
			metrics: memoryOnly, targets: []report.Target{atMost(measure.Memory, 265)}, charted: true,
		},
		{
			name: "asleep", title: "Wake-ups of an idle server with 100 connections",
			contestants: field[:2], fresh: true, rounds: 1, measure: asleep,
			metrics: []measure.Metric{measure.WakeUps}, targets: []report.Target{atMost(measure.WakeUps, 0)},
		},
	}
}

func churn(t *turn) (measure.Sample, error) {
	pool, err := load.Open(t.addr(), load.Echo(64), 50)
	if err != nil {
		return nil, err
	}
	defer pool.Close()
	return t.meter(func() (int, error) { return pool.Churn(t.Turn) })
}

func asleep(t *turn) (measure.Sample, error) {
	pool, err := load.Open(t.addr(), load.Echo(64), 100)
	if err != nil {
		return nil, err
	}
	defer pool.Close()
	time.Sleep(t.Turn) // Go's monitor thread takes a moment to park
	before, err := t.Usage()
	if err != nil {
		return nil, err
	}
	time.Sleep(10 * t.Turn)
	after, err := t.Usage()
	return measure.Sample{measure.WakeUps: float64(after.WakeUps - before.WakeUps)}, err
}
