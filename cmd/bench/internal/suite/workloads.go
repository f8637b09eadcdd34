//go:build linux

package suite

import (
	"fmt"
	"slices"

	"github.com/evloop/evloop/cmd/bench/internal/measure"
	"github.com/evloop/evloop/cmd/bench/internal/report"
)

// Rounds. A workload with manyRounds has as many of them as Options.Within allows.
const (
	manyRounds  = 99
	someRounds  = 11
	minorRounds = 5
	fewRounds   = 3
)

var cpuAndRate = []measure.Metric{measure.CPU, measure.Rate, measure.Busy}

// catalogue returns every workload, with its large sizes divided by divisor.
func catalogue(divisor int) []workload {
	return slices.Concat(
		section("HTTP/2: CPU for each request", http2Workloads()),
		section("HTTP/1: CPU for each request", httpWorkloads()),
		section("Echo: CPU for each message", echoWorkloads()),
		section("Memory", memoryWorkloads(divisor)),
		section("Overload: the longest wait", overloadWorkloads(divisor)),
		section("Scale: CPU for ten times the work", scalingWorkloads(divisor)),
	)
}

func section(name string, all []workload) []workload {
	for i := range all {
		all[i].section = name
	}
	return all
}

// atMost limits our figure or, with peers, its ratio to the best of theirs.
func atMost(m measure.Metric, limit float64, peers ...string) []report.Target {
	return []report.Target{{Metric: m, Limit: limit, Against: peers}}
}

// count writes n, which is below a billion, with commas.
func count(n int) string {
	if n < 1000 {
		return fmt.Sprint(n)
	}
	return fmt.Sprintf("%s,%03d", count(n/1000), n%1000)
}

func echoServer() contestant { return shipped("examples/echo-server").listening() }
func httpServer() contestant { return shipped("cmd/evloop", "serve").listening() }
func tcpProxy() contestant   { return shipped("examples/tcp-proxy").listening().with("-to", upstream) }
func netHTTP() contestant    { return goPeer("net/http", "nethttp").asMinor() }
func fastHTTP() contestant   { return goPeer("fasthttp", "fasthttp") }

func httpProxy(scheme string) contestant {
	return shipped("cmd/evloop", "proxy").listening().with("-to", scheme+"://"+upstream)
}

func (c contestant) withCert() contestant {
	if c.peer {
		return c.with("-cert", certFile)
	}
	return c.with("-cert", certFile, "-key", certFile)
}
