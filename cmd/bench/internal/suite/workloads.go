//go:build linux

package suite

import (
	"fmt"
	"slices"

	"github.com/evloop/evloop/cmd/bench/internal/measure"
	"github.com/evloop/evloop/cmd/bench/internal/report"
)

// Rounds, by how long a turn takes.
const (
	manyRounds  = 41
	someRounds  = 11
	minorRounds = 5
	fewRounds   = 3
)

var (
	cpuAndRate    = []measure.Metric{measure.CPU, measure.Rate, measure.Busy}
	cpuAndLatency = []measure.Metric{measure.CPU, measure.Rate, measure.Busy, measure.P50, measure.P99}
	memoryOnly    = []measure.Metric{measure.Memory}
)

// catalogue returns every workload, with its large sizes divided by divisor.
func catalogue(divisor int) []workload {
	return slices.Concat(
		section("Echo", echoWorkloads(divisor)),
		section("HTTP, WebSocket and TLS", httpWorkloads(divisor), webSocketWorkloads(divisor), tlsWorkloads(divisor)),
		section("Proxies and files", proxyWorkloads()),
		section("Overload", overloadWorkloads(divisor)),
		section("The examples", chatWorkloads(divisor), kvWorkloads()),
		section("The loop", loopWorkloads(divisor), helperWorkloads(divisor), inspectWorkloads()),
		section("Scale", scalingWorkloads(divisor)),
	)
}

func section(name string, groups ...[]workload) []workload {
	all := slices.Concat(groups...)
	for i := range all {
		all[i].section = name
	}
	return all
}

// unchanged is a ratio of 1, with a margin for what a run can resolve.
const unchanged = 1.02

// atMost limits our figure or, with peers, its ratio to the best of theirs.
func atMost(m measure.Metric, limit float64, peers ...string) report.Target {
	return report.Target{Metric: m, Limit: limit, Against: peers}
}

// count writes n, which is below a billion, with commas.
func count(n int) string {
	if n < 1000 {
		return fmt.Sprint(n)
	}
	return fmt.Sprintf("%s,%03d", count(n/1000), n%1000)
}

func echoServer() contestant { return shipped("examples/echo-server").listening() }
func tunedEcho() contestant  { return local("servers/evloop").listening() }
func httpServer() contestant { return shipped("cmd/evloop", "serve").listening() }
