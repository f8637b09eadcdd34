//go:build linux

package suite

import (
	"fmt"
	"slices"

	"github.com/evloop/evloop/cmd/bench/internal/load"
	"github.com/evloop/evloop/cmd/bench/internal/measure"
	"github.com/evloop/evloop/cmd/bench/internal/process"
)

func httpWorkloads() []workload {
	underWrk := func(name, title string, j job, field ...contestant) workload {
		return workload{
			name: name, title: title, contestants: field, withBase: true, tool: "wrk", rounds: manyRounds,
			measure: func(t *turn) (measure.Sample, error) { return t.hello(j) },
			metrics: cpuAndRate, charted: true,
		}
	}
	plain := underWrk("http", "HTTP/1 hello, 256 connections", job{path: "/", connections: 256},
		httpServer(), nginx(""), fastHTTP(), netHTTP())
	plain.targets = atMost(measure.CPU, 0.85, "nginx")

	pipelined := underWrk("http-pipelined", "HTTP/1 hello, pipelined 16 deep", job{path: "/", connections: 256, depth: 16},
		httpServer(), fastHTTP(), nginx("").asMinor(), netHTTP())
	pipelined.targets = atMost(measure.CPU, 0.45, "fasthttp")

	headers := slices.Concat(browser, []string{"Connection: keep-alive"})
	gateway := underWrk("gateway", "HTTP/1 reverse proxy, 64 browsers", job{path: "/plaintext", connections: 64, headers: headers},
		httpProxy("http"), haproxyGateway("", "http", ""), nginx(""), netHTTP().with("-to", "http://"+upstream))
	gateway.upstream = fastHTTP()

	relay := underWrk("relay-small", "TCP proxy, small replies", job{path: "/", connections: 64}, tcpProxy(), haproxy("tcp", ""))
	relay.upstream, relay.targets = fastHTTP(), atMost(measure.CPU, 0.95, "HAProxy")

	inspected := underWrk("inspect", "HTTP/1 hello with the inspector on", job{path: "/", connections: 256},
		httpServer().with("-inspect", process.Placeholder), httpServer().named("without it"))
	inspected.rounds, inspected.withBase, inspected.charted = someRounds, false, false

	return []workload{plain, pipelined, gateway, relay, inspected}
}

// haproxyGateway takes the options of its two sides, and the scheme that its clients use.
func haproxyGateway(bind, scheme, server string) contestant {
	return haproxy("http", bind).setting("{scheme}", scheme).setting("{server}", server)
}

func overloadWorkloads(divisor int) []workload {
	// With one request at a time, the load could not keep the server saturated.
	const depth = 128
	busy, newcomers := 200/divisor, 1000/divisor
	return []workload{{
		name: "overload", title: fmt.Sprintf("%s new clients, while %d others saturate the server", count(newcomers), busy),
		contestants: []contestant{httpServer(), netHTTP()}, fresh: true, rounds: fewRounds,
		measure: func(t *turn) (measure.Sample, error) {
			pool, err := load.Open(t.addr(), load.Hello(depth), busy)
			if err != nil {
				return nil, err
			}
			defer pool.Close()
			waits, failed, err := pool.Newcomers(newcomers)
			if err == nil && failed > 0 {
				err = fmt.Errorf("%d new clients got no right reply", failed)
			}
			return measure.Sample{measure.Slowest: measure.Quantile(waits, 1), measure.P50: measure.Quantile(waits, 0.5)}, err
		},
		metrics: []measure.Metric{measure.Slowest, measure.P50}, targets: atMost(measure.Slowest, 1, "net/http"),
	}}
}
