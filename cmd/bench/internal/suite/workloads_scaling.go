//go:build linux

package suite

import (
	"fmt"
	"slices"

	"github.com/evloop/evloop/cmd/bench/internal/h2load"
	"github.com/evloop/evloop/cmd/bench/internal/load"
	"github.com/evloop/evloop/cmd/bench/internal/measure"
	"github.com/evloop/evloop/cmd/bench/internal/peer"
)

// aboutTen is the most that ten times the work may cost. The margin is for
// caches, which the smaller size fits and the larger does not.
const aboutTen = 13

func scalingWorkloads(divisor int) []workload {
	always := func(c contestant) func(int) contestant { return func(int) contestant { return c } }
	holding := func(flag string) func(int) contestant {
		return func(n int) contestant { return local("servers/scale", flag, fmt.Sprint(n)).listening() }
	}
	streams := tenfold("streams", "open HTTP/2 streams", 10_000/divisor, holding("-streams"), func(t *turn, n int) error {
		return t.greetings(h2load.Job{Streams: n, Requests: 10 * n}, "/")
	})
	// A proxy has the most to do with fields: it decodes, filters and encodes them.
	fields := tenfold("fields", "header fields, proxied", 1000/divisor, always(httpProxy("http")), func(t *turn, n int) error {
		j := h2load.Job{Streams: 1, Requests: 1000 / divisor}
		for i := range n {
			j.Headers = append(j.Headers, fmt.Sprintf("x-field-%04d: value", i))
		}
		return t.greetings(j, "/")
	})
	fields.upstream = httpServer()
	routes := tenfold("routes", "routes, added and requested", 50_000/divisor, holding("-routes"), func(t *turn, n int) error {
		paths := make([]string, n)
		for i := range paths {
			paths[i] = fmt.Sprintf("/%d/x", i)
		}
		return t.greetings(h2load.Job{Streams: 100, Requests: n}, paths...)
	})
	streams.tool, fields.tool, routes.tool = "h2load", "h2load", "h2load"

	return []workload{
		tenfold("connections", "connections", 15000/divisor, always(echoServer()), func(t *turn, n int) error {
			pool, err := load.Open(t.addr(), load.Echo(64), n)
			if err == nil {
				pool.Close()
			}
			return err
		}),
		streams, fields, routes,
		tenfold("timers", "timers", 1_000_000/divisor, holding("-timers"),
			func(t *turn, _ int) error { return load.GetHello(fmt.Sprint("http://", t.addr())) }),
		tenfold("pipelined", "pipelined requests", 1_000_000/divisor, always(httpServer()),
			func(t *turn, n int) error { return load.Pipeline(t.addr(), n) }),
		tenfold("queued", "MiB of queued output", 400/divisor, holding("-queued"),
			func(t *turn, n int) error { return load.Backlog(t.addr(), n) }),
	}
}

// tenfold compares the cost of n things with that of a tenth as many.
func tenfold(name, things string, n int, server func(n int) contestant, work func(t *turn, n int) error) workload {
	large, small := server(n).named(count(n)), server(n/10).named(count(n/10))
	large.size, small.size = n, n/10
	return workload{
		name: "scale-" + name, title: count(n) + " " + things,
		contestants: []contestant{large, small}, fresh: true, rounds: fewRounds,
		measure: func(t *turn) (measure.Sample, error) {
			return t.footprint(1, t.PeakRSS, func() error { return work(t, t.contestant.size) })
		},
		metrics: []measure.Metric{measure.CPU, measure.Memory},
		targets: slices.Concat(atMost(measure.CPU, aboutTen, small.name), atMost(measure.Memory, aboutTen, small.name)),
	}
}

// greetings runs j on one HTTP/2 connection, for paths that all give the greeting.
func (t *turn) greetings(j h2load.Job, paths ...string) error {
	j.Connections, j.BodySize = 1, len(peer.Hello)
	for _, path := range paths {
		j.URLs = append(j.URLs, fmt.Sprint("http://", t.addr(), path))
	}
	return j.Run()
}
