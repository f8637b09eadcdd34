// Package proxy is the reverse proxy. It joins a server's exchange to a client's trip, and knows no wire format, so
// any protocol in front meets any protocol behind. Everything here belongs to the loop's goroutine.
package proxy

import (
	"cmp"
	"errors"
	"fmt"
	"net"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/balance"
	"github.com/evloop/evloop/reactor/http1/internal/client"
	"github.com/evloop/evloop/reactor/http1/internal/exchange"
)

// MaxWeight is the largest weight of an upstream.
const MaxWeight = 1_000_000

// Config is http1.ProxyConfig, which documents it.
type Config struct {
	Client      client.Config
	Health      HealthCheck
	KeepSlashes bool

	Key         func(h *exchange.Handle) string
	Rewrite     func(out Request, h *exchange.Handle) Request
	ModifyReply func(reply Reply, h *exchange.Handle) Reply
	OnError     func(h *exchange.Handle, err error)
	OnHealth    func(upstream string, err error)
}

// An Upstream is http1.Upstream.
type Upstream struct {
	URL    string
	Weight int
}

// A Proxy is what the requests to one group of upstreams share.
type Proxy struct {
	cfg       Config
	client    *client.Client
	upstreams balance.Balancer[*upstream]
	relays    relayPool
	closed    bool
}

// New returns a proxy on l.
func New(l *reactor.Loop, upstreams []Upstream, cfg Config) (*Proxy, error) {
	health, err := cfg.Health.resolved()
	if err != nil {
		return nil, err
	}
	cfg.Health = health
	p := &Proxy{cfg: cfg, client: client.New(l, cfg.Client)}
	p.upstreams.Checked, p.upstreams.OnChange = health.Path != "", p.follow
	if err := p.SetUpstreams(upstreams); err != nil {
		return nil, err
	}
	return p, nil
}

// Loop returns the loop that the proxy runs on.
func (p *Proxy) Loop() *reactor.Loop { return p.client.Loop() }

// SetUpstreams replaces the list, or changes nothing and returns an error.
func (p *Proxy) SetUpstreams(upstreams []Upstream) error {
	switch {
	case p.closed:
		return fmt.Errorf("http1: the proxy is closed: %w", net.ErrClosed)
	case len(upstreams) == 0:
		return errors.New("http1: a proxy needs an upstream")
	}
	entries := make([]balance.Entry[*upstream], len(upstreams))
	for i, given := range upstreams {
		u, err := parseUpstream(given.URL)
		if err == nil && (given.Weight < 0 || given.Weight > MaxWeight) {
			err = fmt.Errorf("the weight must be from 1 to %d", MaxWeight)
		}
		if err != nil {
			return fmt.Errorf("http1: upstream %q: %w", withoutUser(given.URL), err)
		}
		entries[i] = balance.Entry[*upstream]{Name: u.identity(), Weight: cmp.Or(given.Weight, 1), Server: u}
	}
	p.upstreams.Replace(entries)
	return nil
}

// Close has the proxy refuse new requests. The balancer keeps its list, for those in flight that need another upstream.
func (p *Proxy) Close() {
	p.closed = true
	for _, u := range p.upstreams.Upstreams() {
		p.follow(u)
	}
}
