//go:build linux

package suite

import (
	"fmt"
	"net/netip"

	"github.com/evloop/evloop/cmd/bench/internal/load"
	"github.com/evloop/evloop/cmd/bench/internal/measure"
	"github.com/evloop/evloop/cmd/bench/internal/report"
)

// aboutTen is the most that ten times the work may cost. The margin is for
// caches, which the smaller size fits and the larger does not.
const aboutTen = 13

func scalingWorkloads(divisor int) []workload {
	sized := func(c contestant) func(int) contestant { return func(int) contestant { return c } }
	relayed := stream("stream-proxy", "through the proxy", 1024/divisor, load.Stream,
		shipped("examples/tcp-proxy").listening().with("-to", upstream))
	relayed.upstream = goPeer("net", "net")
	return []workload{
		relayed,
		stream("stream-http", "uploaded to /echo and downloaded", 1024/divisor, load.StreamHTTP,
			httpServer().with("-max-body", "2000000000")),
		tenfold("connections", "connections", 15000/divisor, sized(echoServer()),
			func(t *turn) (measure.Sample, error) { return t.idleOn(load.Echo(64), t.size) }),
		tenfold("timers", "timers", 1_000_000/divisor, func(n int) contestant { return probe("timers", n) }, (*turn).reported),
		tenfold("pipelined", "pipelined requests", 1_000_000/divisor, sized(httpServer()), peak(load.Pipeline)),
		tenfold("queued", "MiB of queued output", 400/divisor,
			func(n int) contestant { return tunedEcho().with("-hoard", fmt.Sprint(n)) }, peak(load.Backlog)),
	}
}

// stream shows that memory does not grow with what passes through.
func stream(name, how string, mebibytes int, send func(netip.AddrPort, int) error, c contestant) workload {
	return workload{
		name: name, title: fmt.Sprintf("Growth of RSS with %s MiB %s to a slow reader", count(mebibytes), how),
		contestants: []contestant{c}, fresh: true, rounds: 1,
		measure: func(t *turn) (measure.Sample, error) {
			return t.footprint(1, t.PeakRSS, func() error { return send(t.addr(), mebibytes) })
		},
		metrics: []measure.Metric{measure.Memory, measure.CPU}, targets: []report.Target{atMost(measure.Memory, 16<<20)},
	}
}

// tenfold compares the whole cost of n things with that of a tenth as many,
// given a measurement of the cost of each.
func tenfold(name, things string, n int, of func(n int) contestant, each func(*turn) (measure.Sample, error)) workload {
	large, small := of(n).named(count(n)), of(n/10).named(count(n/10))
	large.size, small.size = n, n/10
	return workload{
		name: "scale-" + name, title: "Whole cost of ten times the " + things,
		contestants: []contestant{large, small}, fresh: true, rounds: fewRounds,
		measure: func(t *turn) (measure.Sample, error) {
			s, err := each(t)
			return measure.Sample{measure.CPU: s[measure.CPU] * float64(t.size), measure.Memory: s[measure.Memory] * float64(t.size)}, err
		},
		metrics: []measure.Metric{measure.CPU, measure.Memory},
		targets: []report.Target{atMost(measure.CPU, aboutTen, small.name), atMost(measure.Memory, aboutTen, small.name)},
	}
}

// peak measures a burst whose memory may be freed again before it ends.
func peak(burst func(addr netip.AddrPort, n int) error) func(*turn) (measure.Sample, error) {
	return func(t *turn) (measure.Sample, error) {
		return t.footprint(t.size, t.PeakRSS, func() error { return burst(t.addr(), t.size) })
	}
}
