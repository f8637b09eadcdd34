package proxy

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/evloop/evloop/reactor/http1/internal/balance"
	"github.com/evloop/evloop/reactor/http1/internal/client"
	"github.com/evloop/evloop/reactor/internal/httpstats"
)

// An upstream is the way to one of the servers behind a proxy. Its load and its state are the balancer's.
type upstream struct {
	name string // for errors and the log
	at   client.Endpoint
	host []byte // its own Host header
	base string // goes before each target; it has no slash at its end

	origin  *client.Origin
	inUse   bool     // it is listed in a proxy that is open, so its origin keeps connections
	checker *checker // nil unless it is in use and has health checks

	stats       *httpstats.Upstream
	lastFailure error
	calledOut   bool // OnHealth was last told that it is out
}

// A member is an upstream as the balancer has it.
type member = balance.Upstream[*upstream]

func parseUpstream(text string) (*upstream, error) {
	text = strings.TrimSpace(text)
	if secondURL.MatchString(text) {
		return nil, errors.New("it is a list; give each URL by itself")
	}
	scheme, path, _ := strings.Cut(text, ":")
	if h2c := strings.EqualFold(scheme, "unix+h2c"); h2c || strings.EqualFold(scheme, "unix") {
		path = strings.TrimPrefix(path, "//")
		if path == "" {
			return nil, errors.New("the socket has no path")
		}
		return &upstream{name: text, host: []byte("localhost"), at: client.Endpoint{Network: "unix", Addr: path, H2C: h2c}}, nil
	}
	if !strings.Contains(text, "://") {
		return nil, errors.New("the URL must begin with unix:, http:// or https://, or with h2c:// for HTTP/2 without TLS")
	}
	u, err := client.ParseURL(text)
	if err != nil {
		return nil, err
	}
	if u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return nil, errors.New("the URL must have no user, query or fragment")
	}
	at, err := client.EndpointOf(u)
	return &upstream{name: text, at: at, host: []byte(client.HostOf(u)), base: strings.TrimSuffix(u.EscapedPath(), "/")}, err
}

var (
	// secondURL finds a URL that would otherwise pass for a part of the first one's path.
	secondURL = regexp.MustCompile(`(?i)[,;\s](https?://|h2c://|unix:|unix\+h2c:)`)
	userInfo  = regexp.MustCompile(`//[^/]*@`)
)

// withoutUser keeps a password out of an error.
func withoutUser(url string) string { return userInfo.ReplaceAllString(url, "//...@") }

// identity is the same for all spellings of an upstream's URL.
func (u *upstream) identity() string {
	return fmt.Sprintf("%s %s %t %t %s", u.at.Network, u.at.Addr, u.at.Secure, u.at.H2C, u.base)
}

var shownStates = [...]httpstats.State{balance.Up: httpstats.Up, balance.Out: httpstats.Out, balance.Unhealthy: httpstats.Unhealthy}

// follow brings an upstream's connections, checks and reports into line with what the balancer says of it.
func (p *Proxy) follow(m *member) {
	u := m.Server
	inUse := m.State() < balance.Draining && !p.closed
	switch {
	case inUse && !u.inUse:
		p.beginUse(m)
	case !inUse && u.inUse:
		u.endUse()
	}
	switch {
	case inUse:
		u.stats.SetState(shownStates[m.State()])
		p.tellHealth(u, m.State() != balance.Up)
	case m.Load() > 0:
		u.stats.SetState(httpstats.Draining)
	default:
		u.stats.Remove()
	}
}

// followLoad reports an upstream's load. A closed proxy has no more use for one that has none.
func (p *Proxy) followLoad(m *member) {
	m.Server.stats.SetLoad(m.Load())
	if p.closed {
		p.follow(m)
	}
}

func (p *Proxy) beginUse(m *member) {
	u := m.Server
	u.inUse, u.origin = true, p.client.NewOrigin(u.at)
	if u.stats == nil { // It has them already if it was draining.
		u.stats = httpstats.Of(p.Loop()).AddUpstream(u.name)
	}
	if p.upstreams.Checked {
		u.checker = startChecker(p, m)
	} else if m.State() == balance.Unhealthy { // There were checks once, and none will clear it now.
		p.upstreams.NoteCheck(m, true)
	}
}

func (u *upstream) endUse() {
	u.inUse = false
	u.origin.Close()
	if u.checker != nil {
		u.checker.stop()
		u.checker = nil
	}
}

// noteFailure goes before the balancer is told of a failure.
func (u *upstream) noteFailure(err error) {
	u.lastFailure = err
	u.stats.CountFailure()
}

// tellHealth has OnHealth called soon, if there is news. An upstream that awaits its first check is none.
func (p *Proxy) tellHealth(u *upstream, out bool) {
	if out == u.calledOut || u.lastFailure == nil || p.cfg.OnHealth == nil {
		return
	}
	u.calledOut = out
	var cause error
	if out {
		cause = u.lastFailure
	}
	hook := p.cfg.OnHealth
	p.Loop().NextTick(func() { hook(u.name, cause) })
}
