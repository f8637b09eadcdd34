package proxy

import (
	"errors"
	"slices"
	"time"

	"github.com/evloop/evloop/reactor/http1/internal/client"
	"github.com/evloop/evloop/reactor/http1/internal/exchange"
	"github.com/evloop/evloop/reactor/http1/internal/stream"
)

// RestTime is how long an upstream that has failed is left out.
const RestTime = 2 * time.Second

// A choice is one request's dealings with the balancer. Its methods are all that a relay knows of that.
// The zero value is ready for pick.
type choice struct {
	upstream *upstream   // the one that has the request now
	tried    []*upstream // those that have failed
}

// pick gives the request to an upstream that has not had it, or returns nil if there is none.
func (c *choice) pick(p *Proxy, _ *exchange.Exchange) *upstream {
	u := p.upstreams.pick(c.tried)
	if !u.restUntil.IsZero() {
		u.rest(p.client.Config().Dial.Timeout + RestTime) // One request is enough to find out whether it is back.
	}
	c.upstream = u
	u.inFlight++
	return u
}

// hasFallback reports whether another upstream could be picked, if this one failed.
func (c *choice) hasFallback(p *Proxy) bool { return len(c.tried)+1 < len(p.upstreams.all) }

// answered says that the upstream has begun its final reply.
func (c *choice) answered(_ *Proxy, _ int) { c.upstream.restUntil = time.Time{} }

// failed says that the upstream's trip has failed, and leaves the upstream.
func (c *choice) failed(p *Proxy, cause error, reached client.Progress) {
	switch {
	case stream.EndedByUs(cause) || errors.Is(cause, client.ErrBusy):
	case reached == client.Unsent, reached == client.SentOnNew && client.WasLost(cause):
		c.upstream.rest(RestTime)
	}
	c.tried = append(c.tried, c.upstream)
	c.leave(p)
}

// leave says that the request is no longer a load on its upstream, if it has one. For an upgraded connection, it is
// called on a copy of the choice when that connection has closed.
func (c *choice) leave(*Proxy) {
	if c.upstream != nil {
		c.upstream.inFlight--
		c.upstream = nil
	}
}

func (u *upstream) resting() bool { return !u.restUntil.IsZero() && time.Until(u.restUntil) > 0 }

func (u *upstream) rest(d time.Duration) { u.restUntil = time.Now().Add(d) }

// A balancer shares requests among upstreams.
type balancer struct {
	all  []*upstream
	next int // where the search begins, so that equals take turns
}

// pick returns the least busy upstream that has not been tried, or nil. One that is resting is the
// last resort, and not out of the question: when all have failed, the first to return serves at once.
func (b *balancer) pick(tried []*upstream) *upstream {
	var best *upstream
	bestResting, at := false, b.next
	for range b.all {
		u := b.all[at]
		if at++; at == len(b.all) {
			at = 0
		}
		if slices.Contains(tried, u) {
			continue
		}
		if resting := u.resting(); best == nil || bestResting && !resting || resting == bestResting && u.inFlight < best.inFlight {
			best, bestResting, b.next = u, resting, at
		}
	}
	return best
}
