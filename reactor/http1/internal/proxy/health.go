package proxy

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/client"
	"github.com/evloop/evloop/reactor/http1/internal/message"
)

// recheckDelay is how soon a check that has failed is repeated, to settle the matter.
const recheckDelay = time.Second

// HealthCheck is http1.HealthCheck, which documents it.
type HealthCheck struct {
	Path     string
	Interval time.Duration
	Timeout  time.Duration
}

func (h HealthCheck) resolved() (HealthCheck, error) {
	h.Path = strings.TrimSpace(h.Path)
	switch {
	case h == HealthCheck{}:
	case !strings.HasPrefix(h.Path, "/"):
		return h, fmt.Errorf("http1: the health check's path %q must begin with a slash", h.Path)
	case h.Interval < 0 || h.Timeout < 0:
		return h, fmt.Errorf("http1: the health check's interval %v and timeout %v must not be negative", h.Interval, h.Timeout)
	}
	h.Interval, h.Timeout = cmp.Or(h.Interval, 5*time.Second), cmp.Or(h.Timeout, 2*time.Second)
	return h, nil
}

// A checker asks one upstream, again and again, whether it is well. It is the receiver of its own trip.
type checker struct {
	proxy  *Proxy
	member *member
	// origin is closed from the start, so each check has a new connection. That shows that the upstream still
	// accepts them, and the check never waits behind requests.
	origin   *client.Origin
	trip     client.Trip
	began    time.Time
	timer    *reactor.Timer // for the next check, or for the end of the one that is under way
	shutdown *reactor.Hook
	verdict  error // of the reply that is arriving
}

func startChecker(p *Proxy, m *member) *checker {
	c := &checker{proxy: p, member: m, origin: p.client.NewOrigin(m.Server.at)}
	c.origin.Close()
	c.trip.To = c
	c.shutdown = p.Loop().OnShutdown(c.stop)
	c.after(0, c.check)
	return c
}

func (c *checker) stop() {
	c.trip.Clear()
	c.timer.Stop()
	c.shutdown.Stop()
}

// after sets the timer, which does not keep the loop alive.
func (c *checker) after(d time.Duration, fn func()) {
	c.timer = c.proxy.Loop().SetTimeout(d, fn)
	c.timer.Unref()
}

func (c *checker) check() {
	if c.proxy.Loop().ShuttingDown() {
		return
	}
	u, cfg := c.member.Server, &c.proxy.cfg.Health
	c.began = time.Now()
	c.after(cfg.Timeout, func() { c.finish(fmt.Errorf("no reply within %v", cfg.Timeout)) })
	c.trip.Head = message.Head{
		Method: []byte(http.MethodGet), Target: client.AppendTarget([]byte(u.base), cfg.Path), Host: u.host,
		Fields: message.Fields("User-Agent: evloop-health\r\n"),
	}
	c.trip.Prepare(false)
	if err := c.origin.Send(&c.trip); err != nil {
		c.finish(err)
	}
}

// finish ends a check, which has passed if err is nil, and sets the time of the next.
func (c *checker) finish(err error) {
	c.trip.Clear()
	c.timer.Stop()
	wait := max(c.proxy.cfg.Health.Interval-time.Since(c.began), 0)
	if !isOurs(err) {
		if err != nil {
			c.member.Server.noteFailure(fmt.Errorf("its health check failed: %w", err))
		}
		inDoubt := c.proxy.upstreams.NoteCheck(c.member, err == nil)
		if inDoubt {
			wait = min(wait, recheckDelay)
		}
	}
	c.after(wait, c.check)
}

// OnReply passes 2xx and 3xx. It also passes the 4xx with which a gRPC server says that it speaks nothing else.
// The body is read too, so that the upstream sees an orderly end.
func (c *checker) OnReply(h *message.Head, _ bool) {
	c.verdict = nil
	if h.Status >= http.StatusInternalServerError || h.Status >= http.StatusBadRequest && !h.IsGRPC() {
		c.verdict = statusError(h.Status)
	}
}

func (c *checker) OnComplete(message.Fields)              { c.finish(c.verdict) }
func (c *checker) OnFailure(err error, _ client.Progress) { c.finish(err) }

func (*checker) WholeBody() []byte              { return nil }
func (*checker) OnWritable()                    {}
func (*checker) OnInterim(*message.Head)        {}
func (*checker) OnPiece([]byte)                 {}
func (*checker) OnCaughtUp()                    {}
func (*checker) OnSwitch(string, *reactor.Conn) {} // A check offers no other protocol.
