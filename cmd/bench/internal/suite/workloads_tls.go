//go:build linux

package suite

import (
	"fmt"
	"time"

	"github.com/evloop/evloop/cmd/bench/internal/load"
	"github.com/evloop/evloop/cmd/bench/internal/measure"
	"github.com/evloop/evloop/cmd/bench/internal/report"
)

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
