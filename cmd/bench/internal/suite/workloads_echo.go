//go:build linux

package suite

import (
	"fmt"

	"github.com/evloop/evloop/cmd/bench/internal/load"
	"github.com/evloop/evloop/cmd/bench/internal/measure"
)

func echoField() []contestant {
	return []contestant{echoServer(), libuv(), goPeer("gnet", "gnet").asMinor(), goPeer("net", "net").asMinor()}
}

func echoWorkloads() []workload {
	echo := load.Echo(64)
	steady := func(perSecond int, limit float64) workload {
		return workload{
			name: fmt.Sprint("steady-", perSecond), title: "Echo, " + count(perSecond) + " a second",
			contestants: echoField(), withBase: true, rounds: manyRounds,
			measure: func(t *turn) (measure.Sample, error) { return t.paced(echo, perSecond) },
			metrics: []measure.Metric{measure.CPU, measure.Busy, measure.P50, measure.P99},
			targets: atMost(measure.CPU, limit, "libuv"), charted: true,
		}
	}
	return []workload{
		{
			name: "echo-100", title: "Echo, 100 connections at full speed", contestants: echoField(), withBase: true, rounds: someRounds,
			measure: func(t *turn) (measure.Sample, error) { return t.saturated(echo, 100) },
			metrics: cpuAndRate, charted: true,
		},
		{
			name: "echo-1", title: "Echo, one connection at full speed", contestants: echoField(), withBase: true, rounds: manyRounds,
			measure: func(t *turn) (measure.Sample, error) { return t.saturated(echo, 1) },
			metrics: cpuAndRate, targets: atMost(measure.CPU, 1.05, "libuv"), charted: true,
		},
		steady(15000, 1.05),
		steady(2000, 1.15),
		{
			name: "websocket", title: "WebSocket echo, 100 connections",
			contestants: []contestant{httpServer(), goPeer("gws", "gws")}, withBase: true, rounds: someRounds,
			measure: func(t *turn) (measure.Sample, error) { return t.saturated(load.WebSocket("/ws"), 100) },
			metrics: cpuAndRate, charted: true,
		},
	}
}
