//go:build linux

package suite

import (
	"github.com/evloop/evloop/cmd/bench/internal/load"
	"github.com/evloop/evloop/cmd/bench/internal/measure"
	"github.com/evloop/evloop/cmd/bench/internal/report"
)

func webSocketWorkloads(divisor int) []workload {
	gws := goPeer("gws", "gws")
	members, idlers := 1000/divisor, 10000/divisor
	compressing, plain := httpServer(), httpServer().named("uncompressed")
	compressing.size = 1
	return []workload{
		{
			name: "websocket", title: "CPU per WebSocket echo of 64 B, 100 connections",
			contestants: []contestant{httpServer(), gws, goPeer("gorilla", "gorilla").asMinor(), goPeer("coder", "coder").asMinor()},
			rounds:      manyRounds,
			measure:     func(t *turn) (measure.Sample, error) { return t.exchange(load.WebSocket("/ws"), 100) },
			metrics:     cpuAndLatency, targets: []report.Target{atMost(measure.CPU, 0.65, gws.name)}, charted: true,
		},
		{
			name: "websocket-broadcast", title: "CPU per compressed delivery of 1 KiB, to " + count(members) + " members",
			contestants: []contestant{local("servers/room").listening(), gws.with("-room")}, unpaired: true, rounds: manyRounds,
			measure: func(t *turn) (measure.Sample, error) { return t.broadcast(members) },
			metrics: cpuAndRate, targets: []report.Target{atMost(measure.CPU, 0.8, gws.name)}, charted: true,
		},
		{
			name: "websocket-idle", title: "RSS per idle WebSocket that has sent and had a compressed message, at " + count(idlers),
			contestants: []contestant{compressing, plain}, fresh: true, unpaired: true, rounds: 1,
			measure: func(t *turn) (measure.Sample, error) {
				return t.idleOn(load.WebSocketText("/ws", t.size == compressing.size), idlers)
			},
			metrics: memoryOnly, targets: []report.Target{{Metric: measure.Memory, Beyond: plain.name, Limit: 1 << 10}},
		},
	}
}

func (t *turn) broadcast(members int) (measure.Sample, error) {
	audience, err := load.OpenAudience(t.addr(), members)
	if err != nil {
		return nil, err
	}
	defer audience.Close()
	if _, err := audience.Broadcast(0); err != nil { // lets buffers grow
		return nil, err
	}
	return t.meter(func() (int, error) { return audience.Broadcast(t.Turn) })
}
