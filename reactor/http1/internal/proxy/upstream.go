package proxy

import (
	"errors"
	"strings"
	"time"

	"github.com/evloop/evloop/reactor/http1/internal/client"
)

// An upstream is one of the servers behind a proxy.
type upstream struct {
	name   string // for errors and the log
	origin *client.Origin
	host   []byte // its own Host header
	base   string // goes before each target; it has no slash at its end

	inFlight  int
	restUntil time.Time // zero unless it has failed since its last reply
}

func parseUpstream(text string) (_ *upstream, at client.Endpoint, _ error) {
	text = strings.TrimSpace(text)
	scheme, path, _ := strings.Cut(text, ":")
	if h2c := strings.EqualFold(scheme, "unix+h2c"); h2c || strings.EqualFold(scheme, "unix") {
		path = strings.TrimPrefix(path, "//")
		if path == "" {
			return nil, at, errors.New("the socket has no path")
		}
		return &upstream{name: text, host: []byte("localhost")}, client.Endpoint{Network: "unix", Addr: path, H2C: h2c}, nil
	}
	if !strings.Contains(text, "://") {
		return nil, at, errors.New("the URL must begin with unix:, http:// or https://, or with h2c:// for HTTP/2 without TLS")
	}
	u, err := client.ParseURL(text)
	if err != nil {
		return nil, at, err
	}
	if u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return nil, at, errors.New("the URL must have no user, query or fragment")
	}
	at, err = client.EndpointOf(u)
	return &upstream{name: text, host: []byte(client.HostOf(u)), base: strings.TrimSuffix(u.EscapedPath(), "/")}, at, err
}
