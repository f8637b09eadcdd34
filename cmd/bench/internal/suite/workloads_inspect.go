//go:build linux

package suite

import (
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/evloop/evloop/cmd/bench/internal/load"
	"github.com/evloop/evloop/cmd/bench/internal/measure"
	"github.com/evloop/evloop/cmd/bench/internal/process"
	"github.com/evloop/evloop/cmd/bench/internal/report"
)

// inspectWorkloads looks for differences of a few percent, which takes many brief turns.
func inspectWorkloads() []workload {
	example, off := echoServer().named("echo-server"), tunedEcho().named("off")
	full := off.with("-inspect", process.Placeholder).named("full recording")
	metrics := full.with("-metrics-only").named("metrics and watchdog")
	stalled := full.named("stalled page")
	stalled.attend = stallPage
	limit := func(c contestant, ratio float64, yardstick contestant) report.Target {
		return report.Target{Metric: measure.CPU, Subject: c.name, Limit: ratio, Against: []string{yardstick.name}}
	}
	return []workload{{
		name: "inspect", title: "CPU per echo of 64 B, 100 connections, with the inspector recording",
		contestants: []contestant{full, stalled, metrics, off, example}, rounds: 3 * manyRounds,
		measure: func(t *turn) (measure.Sample, error) {
			pool, err := load.Open(t.addr(), load.Echo(64), 100)
			if err != nil {
				return nil, err
			}
			defer pool.Close()
			return t.saturate(pool, t.Turn/4)
		},
		metrics: cpuAndRate,
		targets: []report.Target{
			limit(off, unchanged, example), limit(metrics, 1.03, off), limit(full, 1.15, off), limit(stalled, unchanged, full),
		},
	}}
}

// stallPage asks for more of the recording than the sockets can hold, and stops
// reading once the answer has begun.
func stallPage(p *process.Process) (stop func(), err error) {
	c, err := net.Dial("tcp4", p.Addrs[1].String())
	if err != nil {
		return nil, err
	}
	const ok = "HTTP/1.1 200"
	status := make([]byte, len(ok))
	err = c.SetDeadline(time.Now().Add(time.Minute))
	if err == nil {
		_, err = io.WriteString(c, strings.Repeat("GET /recording.json HTTP/1.1\r\nHost: localhost\r\n\r\n", 100))
	}
	if err == nil {
		_, err = io.ReadFull(c, status)
	}
	if err != nil || string(status) != ok {
		return nil, errors.Join(fmt.Errorf("the inspector answered %q", status), err, c.Close())
	}
	return func() { c.Close() }, nil
}
