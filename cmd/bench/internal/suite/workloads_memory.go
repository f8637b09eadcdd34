//go:build linux

package suite

import (
	"fmt"
	"net/netip"
	"time"

	"github.com/evloop/evloop/cmd/bench/internal/load"
	"github.com/evloop/evloop/cmd/bench/internal/measure"
	"github.com/evloop/evloop/cmd/bench/internal/report"
)

func memoryWorkloads(divisor int) []workload {
	memory := func(name, title string, of func(*turn) (measure.Sample, error), target []report.Target, field ...contestant) workload {
		return workload{
			name: name, title: title, contestants: field, fresh: true, rounds: 1, measure: of,
			metrics: []measure.Metric{measure.Memory}, targets: target, charted: len(field) > 1,
		}
	}
	sockets, webSockets, http2, secure, waiting := 15000/divisor, 10000/divisor, 5000/divisor, 3000/divisor, 10000/divisor
	delayed := memory("http-delay", "Whole server, with "+count(waiting)+" requests waiting",
		func(t *turn) (measure.Sample, error) { return t.delayed(waiting) }, atMost(measure.Memory, 64<<20), httpServer())
	delayed.tool = "wrk"

	// These show that memory does not grow with what passes through.
	mebibytes := 1024 / divisor
	stream := func(name, how string, send func(netip.AddrPort, int) error, c contestant) workload {
		return memory(name, fmt.Sprintf("%s %s MiB to a slow reader", how, count(mebibytes)), func(t *turn) (measure.Sample, error) {
			return t.footprint(1, t.PeakRSS, func() error { return send(t.addr(), mebibytes) })
		}, atMost(measure.Memory, 16<<20), c)
	}
	relayed := stream("stream-proxy", "Proxying", load.Stream, tcpProxy())
	relayed.upstream = goPeer("net", "net")

	return []workload{
		memory("idle", "Idle TCP connection, one of "+count(sockets),
			func(t *turn) (measure.Sample, error) { return t.idleOn(load.Echo(64), sockets) },
			atMost(measure.Memory, 200), echoField()...),
		memory("websocket-idle", "Idle WebSocket, one of "+count(webSockets),
			func(t *turn) (measure.Sample, error) { return t.idleOn(load.WebSocket("/ws"), webSockets) },
			nil, httpServer(), goPeer("gws", "gws")),
		memory("h2-idle", "Idle HTTP/2 connection, one of "+count(http2),
			func(t *turn) (measure.Sample, error) { return t.idle(&load.HTTP2Pool{Addr: t.addr()}, http2) },
			atMost(measure.Memory, 0.25, "net/http"), httpServer(), netHTTP()),
		memory("h2-idle-tls", "Idle HTTP/2 with TLS, one of "+count(secure),
			func(t *turn) (measure.Sample, error) {
				return t.idle(&load.HTTP2Pool{Addr: t.addr(), TLS: t.tls}, secure)
			},
			nil, httpServer().withCert(), netHTTP().withCert()),
		delayed,
		relayed,
		stream("stream-http", "Echoing a body of", load.StreamHTTP, httpServer().with("-max-body", "2000000000")),
	}
}

// delayed returns the server's peak RSS while each connection has a request that waits for a timer.
func (t *turn) delayed(connections int) (measure.Sample, error) {
	if _, err := t.wrk(job{path: "/delay?ms=100", connections: connections}, max(20*t.Turn, time.Second)); err != nil {
		return nil, err
	}
	peak, err := t.PeakRSS()
	return measure.Sample{measure.Memory: float64(peak)}, err
}
