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

func echoWorkloads(divisor int) []workload {
	field := []contestant{echoServer(), libuv()}
	for _, name := range []string{"gnet", "nbio", "netpoll", "net"} {
		field = append(field, goPeer(name, name).asMinor())
	}
	field = append(field, node("echo"))

	versusLibuv := func(name, title string, limit float64, measurement func(*turn) (measure.Sample, error)) workload {
		return workload{
			name: name, title: title, contestants: field, rounds: manyRounds, measure: measurement,
			metrics: cpuAndRate, targets: []report.Target{atMost(measure.CPU, limit, "libuv")}, charted: true,
		}
	}
	steady := func(perSecond int, limit float64) workload {
		w := versusLibuv(fmt.Sprint("steady-", perSecond), "CPU per echo of 64 B at a steady "+count(perSecond)+" a second", limit,
			func(t *turn) (measure.Sample, error) { return t.paced(load.Echo(64), perSecond) })
		w.contestants, w.metrics = field[:3], []measure.Metric{measure.CPU, measure.Busy, measure.P50, measure.P99}
		return w
	}
	crowd, idlers := 5000/divisor, 15000/divisor
	crowded := versusLibuv("echo-5000", "CPU per echo of 64 B, "+count(crowd)+" connections", 1, saturating(load.Echo(64), crowd))
	crowded.contestants = field[:4] // each turn takes long to connect, so only the closest peers take part
	return []workload{
		steady(15000, 0.95),
		steady(2000, 1.1),
		{
			name: "latency", title: "Median latency of an echo at a steady " + count(fixedRate) + " a second",
			contestants: field[:3], rounds: manyRounds,
			measure: func(t *turn) (measure.Sample, error) { return t.paced(load.Echo(64), fixedRate) },
			metrics: []measure.Metric{measure.P50, measure.P99, measure.CPU}, targets: []report.Target{atMost(measure.P50, 1, "libuv")},
		},
		versusLibuv("echo-1", "CPU per echo of 64 B, 1 connection", 1, saturating(load.Echo(64), 1)),
		versusLibuv("echo-100", "CPU per echo of 64 B, 100 connections", 1, saturating(load.Echo(64), 100)),
		crowded,
		versusLibuv("echo-16k", "CPU per echo of 16 KiB, 100 connections", 1, saturating(load.Echo(16<<10), 100)),
		versusLibuv("churn", "CPU per connection: accept, echo, close", 1, churning((*load.Pool).Churn)),
		versusLibuv("churn-reset", "CPU per connection that the client resets", 1.05, churning((*load.Pool).ChurnByReset)),
		{
			name: "udp", title: "CPU per UDP echo of 64 B, 100 senders",
			contestants: []contestant{
				local("servers/udp", "-addr", process.UDPPlaceholder),
				local("servers/netudp", "-addr", process.UDPPlaceholder).asPeer("net.UDPConn"),
			},
			rounds: manyRounds, measure: saturating(load.UDP(load.Echo(64)), 100),
			metrics: cpuAndRate, targets: []report.Target{atMost(measure.CPU, 0.8, "net.UDPConn")}, charted: true,
		},
		{
			name: "idle", title: "RSS per idle connection, at " + count(idlers),
			contestants: field, fresh: true, rounds: 1,
			measure: func(t *turn) (measure.Sample, error) { return t.idleOn(load.Echo(64), idlers) },
			metrics: memoryOnly, targets: []report.Target{atMost(measure.Memory, 200)}, charted: true,
		},
		{
			name: "asleep", title: "Wake-ups of an idle server with 100 connections",
			contestants: field[:2], fresh: true, unpaired: true, rounds: 1, measure: asleep,
			metrics: []measure.Metric{measure.WakeUps}, targets: []report.Target{atMost(measure.WakeUps, 0)},
		},
	}
}

func saturating(protocol load.Protocol, connections int) func(*turn) (measure.Sample, error) {
	return func(t *turn) (measure.Sample, error) {
		pool, err := load.Open(t.addr(), protocol, connections)
		if err != nil {
			return nil, err
		}
		defer pool.Close()
		return t.saturate(pool, t.Turn)
	}
}

func churning(churn func(*load.Pool, time.Duration) (int, error)) func(*turn) (measure.Sample, error) {
	return func(t *turn) (measure.Sample, error) {
		pool, err := load.Open(t.addr(), load.Echo(64), 50)
		if err != nil {
			return nil, err
		}
		defer pool.Close()
		return t.meter(func() (int, error) { return churn(pool, t.Turn) })
	}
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

func tlsWorkloads(divisor int) []workload {
	evloop, std := tunedEcho().with("-cert", certFile), goPeer("crypto/tls", "net").with("-cert", certFile)
	idlers, burst := 4000/divisor, 1000/divisor
	timed, timedStd := evloop.with("-burst", fmt.Sprint(burst)), std.with("-burst", fmt.Sprint(burst))
	return []workload{
		{
			name: "tls", title: "CPU per TLS echo of 64 B, 100 connections",
			contestants: []contestant{evloop, std}, rounds: manyRounds,
			measure: func(t *turn) (measure.Sample, error) { return t.exchange(load.TLS(load.Echo(64), t.tls), 100) },
			metrics: cpuAndLatency, targets: []report.Target{atMost(measure.CPU, 1, std.name)}, charted: true,
		},
		{
			name: "tls-idle", title: "RSS per idle TLS connection, at " + count(idlers),
			contestants: []contestant{evloop, std}, fresh: true, rounds: fewRounds,
			measure: func(t *turn) (measure.Sample, error) { return t.idleOn(load.TLS(load.Echo(64), t.tls), idlers) },
			metrics: memoryOnly, targets: []report.Target{atMost(measure.Memory, 0.5, std.name)}, charted: true,
		},
		{
			name: "tls-burst", title: "Lateness of a 1 ms timer during " + count(burst) + " handshakes at once",
			contestants: []contestant{timed, timed.named("evloop, 2 cores").onBothCores(), timedStd},
			fresh:       true, rounds: fewRounds,
			measure: func(t *turn) (measure.Sample, error) {
				if err := load.Handshakes(t.addr(), t.tls, burst); err != nil {
					return nil, err
				}
				return t.reported()
			},
			metrics: []measure.Metric{measure.Late, measure.LateP99, measure.Early, measure.Firings},
			targets: []report.Target{atMost(measure.Late, float64(time.Millisecond)), atMost(measure.LateP99, float64(2*time.Millisecond))},
		},
	}
}
