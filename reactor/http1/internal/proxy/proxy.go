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

var errClosed = fmt.Errorf("http1: the proxy is closed: %w", net.ErrClosed)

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

// Validate returns the error that a list would have for this upstream.
func (given Upstream) Validate() error {
	_, err := given.parse()
	return err
}

func (given Upstream) parse() (*upstream, error) {
	u, err := parseUpstream(given.URL)
	if err == nil && (given.Weight < 0 || given.Weight > MaxWeight) {
		err = fmt.Errorf("the weight must be from 1 to %d", MaxWeight)
	}
	if err != nil {
		return nil, fmt.Errorf("http1: upstream %q: %w", withoutUser(given.URL), err)
	}
	return u, nil
}

// A Proxy is what the requests to one group of upstreams share.
type Proxy struct {
	loop      *reactor.Loop
	cfg       Config
	client    *client.Client
	upstreams balance.Balancer[*upstream]
	relays    relayPool
	closed    bool
}

// New returns a proxy on l.
func New(l *reactor.Loop, upstreams []Upstream, cfg Config) (*Proxy, error) {
	p := &Proxy{loop: l}
	p.upstreams.OnChange, p.upstreams.OnLoad = p.follow, p.followLoad
	if err := p.SetConfig(cfg); err != nil {
		return nil, err
	}
	if err := p.SetUpstreams(upstreams); err != nil {
		return nil, err
	}
	return p, nil
}

// Loop returns the loop that the proxy runs on.
func (p *Proxy) Loop() *reactor.Loop { return p.loop }

// SetConfig replaces the settings, or changes nothing and returns an error.
func (p *Proxy) SetConfig(cfg Config) (err error) {
	if p.closed {
		return errClosed
	}
	cfg.Health, err = cfg.Health.resolved()
	if err != nil {
		return err
	}
	p.cfg, p.client, p.upstreams.Checked = cfg, client.New(p.loop, cfg.Client), cfg.Health.Path != ""
	for _, m := range p.upstreams.Upstreams() {
		m.Server.endUse()
		p.follow(m) // It begins again, with the new settings.
	}
	return nil
}

// SetUpstreams replaces the list, or changes nothing and returns an error.
func (p *Proxy) SetUpstreams(upstreams []Upstream) error {
	switch {
	case p.closed:
		return errClosed
	case len(upstreams) == 0:
		return errors.New("http1: a proxy needs an upstream")
	}
	entries := make([]balance.Entry[*upstream], len(upstreams))
	for i, given := range upstreams {
		u, err := given.parse()
		if err != nil {
			return err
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
