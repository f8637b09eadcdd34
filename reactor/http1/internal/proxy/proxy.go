// Package proxy is the reverse proxy. It joins a server's exchange to a client's trip, and knows no wire format, so
// any protocol in front meets any protocol behind. Everything here belongs to the loop's goroutine.
package proxy

import (
	"errors"
	"fmt"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/client"
	"github.com/evloop/evloop/reactor/http1/internal/exchange"
)

// Config is http1.ProxyConfig, which documents it.
type Config struct {
	Client      client.Config
	KeepSlashes bool

	Rewrite     func(out Request, h *exchange.Handle) Request
	ModifyReply func(reply Reply, h *exchange.Handle) Reply
	OnError     func(h *exchange.Handle, err error)
}

// A Proxy is what the requests to one group of upstreams share.
type Proxy struct {
	cfg       Config
	client    *client.Client
	upstreams balancer
	relays    relayPool
}

// New returns a proxy on l.
func New(l *reactor.Loop, upstreams []string, cfg Config) (*Proxy, error) {
	if len(upstreams) == 0 {
		return nil, errors.New("http1: a proxy needs an upstream")
	}
	p := &Proxy{cfg: cfg, client: client.New(l, cfg.Client)}
	for _, text := range upstreams {
		u, at, err := parseUpstream(text)
		if err != nil {
			return nil, fmt.Errorf("http1: upstream %q: %w", text, err)
		}
		u.origin = p.client.NewOrigin(at)
		p.upstreams.all = append(p.upstreams.all, u)
	}
	return p, nil
}
