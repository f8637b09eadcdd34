//go:build linux

package suite

import (
	"fmt"
	"time"

	"github.com/evloop/evloop/cmd/bench/internal/h2load"
	"github.com/evloop/evloop/cmd/bench/internal/measure"
	"github.com/evloop/evloop/cmd/bench/internal/peer"
	"github.com/evloop/evloop/cmd/bench/internal/report"
)

// How each peer is told to listen for HTTP/2, without TLS and with it.
const (
	nginxH2C, nginxTLS     = "http2", "ssl http2"
	haproxyH2C, haproxyTLS = "proto h2", `ssl crt "` + certFile + `" alpn h2`

	// H2O would otherwise start a process to hold the key, and another to fetch OCSP replies.
	h2oTLS = `ssl: {certificate-file: "` + certFile + `", key-file: "` + certFile + `", neverbleed: OFF, ocsp-update-interval: 0}`
)

// An http2Load is what h2load asks for in each turn.
type http2Load struct {
	scheme, path         string
	connections, streams int
	headers              []string
	bodySize             int
	// each is about how long a request takes the faster servers. It sets how many requests fill a turn.
	each time.Duration
}

func http2Workloads() []workload {
	const greeting = len(peer.Hello)
	underH2load := func(name, title string, l http2Load, target []report.Target, field ...contestant) workload {
		return workload{
			name: name, title: title, contestants: field, tool: "h2load", rounds: manyRounds, measure: l.measure,
			metrics: []measure.Metric{measure.CPU}, targets: target, charted: true,
		}
	}
	fileServers := []contestant{
		httpServer().withCert().with("-dir", filesDir), h2o(h2oTLS), nginx(nginxTLS).asMinor(), netHTTP().withCert().with("-dir", filesDir),
	}
	toHTTP1 := underH2load("h2-proxy", "HTTP/2 proxy, TLS, to HTTP/1",
		http2Load{"https", "/plaintext", 16, 8, browser, greeting, 25 * time.Microsecond}, atMost(measure.CPU, 0.9, "HAProxy", "H2O"),
		httpProxy("http").withCert(), haproxyGateway(haproxyTLS, "https", ""), h2o(h2oTLS), nginx(nginxTLS).asMinor(),
		netHTTP().withCert().with("-to", "http://"+upstream))
	toHTTP1.upstream = fastHTTP()

	// H2O speaks only HTTP/1 to an upstream.
	toHTTP2 := underH2load("h2-proxy-h2", "HTTP/2 proxy, no TLS, to HTTP/2",
		http2Load{"http", "/h2c", 16, 8, nil, greeting, 12 * time.Microsecond}, atMost(measure.CPU, 0.6, "HAProxy"),
		httpProxy("h2c"), haproxyGateway(haproxyH2C, "http", "proto h2"), nginx(nginxH2C).asMinor(), netHTTP().with("-to", "h2c://"+upstream))
	toHTTP2.upstream = haproxy("hello", haproxyH2C).named("upstream")

	return []workload{
		underH2load("h2-hello", "HTTP/2 hello, no TLS, many streams",
			http2Load{"http", "/", 50, 20, nil, greeting, 4 * time.Microsecond}, atMost(measure.CPU, 0.5, "HAProxy"),
			httpServer(), haproxy("hello", haproxyH2C), h2o(""), nginx(nginxH2C).asMinor(), netHTTP()),
		underH2load("h2-browser", "HTTP/2 hello, TLS, 64 browsers",
			http2Load{"https", "/", 64, 1, browser, greeting, 20 * time.Microsecond}, atMost(measure.CPU, 0.8, "nginx", "HAProxy"),
			httpServer().withCert(), nginx(nginxTLS), haproxy("hello", haproxyTLS), h2o(h2oTLS), netHTTP().withCert()),
		underH2load("h2-file-4k", "HTTP/2 file of 4 KiB, TLS",
			http2Load{"https", "/files/" + smallFile, 16, 16, nil, smallSize, 8 * time.Microsecond}, atMost(measure.CPU, 0.85, "H2O"), fileServers...),
		underH2load("h2-file-1m", "HTTP/2 file of 1 MiB, TLS",
			http2Load{"https", "/files/" + largeFile, 4, 4, nil, largeSize, time.Millisecond}, atMost(measure.CPU, 1, "H2O"), fileServers...),
		toHTTP1,
		toHTTP2,
	}
}

// measure runs h2load twice: for one request on each connection, and for a turn's worth more.
// The difference leaves out the handshakes, which a turn is too short to make up for.
func (l http2Load) measure(t *turn) (measure.Sample, error) {
	more := int(t.Turn / l.each)
	if t.contestant.minor {
		more /= 4
	}
	more = max(more, l.connections*l.streams)
	j := h2load.Job{
		URLs: []string{fmt.Sprint(l.scheme, "://", t.addr(), l.path)}, Headers: l.headers,
		Connections: l.connections, Streams: l.streams, Requests: l.connections, BodySize: l.bodySize,
	}
	handshakes, err := t.meter(func() (int, error) { return more, j.Run() })
	if err != nil {
		return nil, err
	}
	j.Requests += more
	sample, err := t.meter(func() (int, error) { return more, j.Run() })
	if err != nil {
		return nil, err
	}
	sample[measure.CPU] -= handshakes[measure.CPU]
	return sample, nil
}
