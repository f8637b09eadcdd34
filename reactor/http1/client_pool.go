package http1

import (
	"container/list"
	"slices"
	"time"

	"github.com/evloop/evloop/reactor"
)

// justNow is less than any server keeps an idle connection.
const justNow = time.Millisecond

// An origin is a server that a client has connections to.
type origin struct {
	client  *Client
	at      endpoint
	conns   int // those that are dialing, busy or idle
	idle    int
	waiting list.List // of *trip; only while conns is at its limit
}

// originAt returns the origin for at, which lasts until its last connection has gone.
func (c *Client) originAt(at endpoint) *origin {
	o := c.origins[at]
	if o == nil {
		o = &origin{client: c, at: at}
		c.origins[at] = o
	}
	return o
}

// send puts t on a connection, or in the queue for one.
func (o *origin) send(t *trip) error {
	cfg := &o.client.cfg
	switch k := o.takeIdle(t); {
	case k != nil:
		k.attach(t)
	case o.conns < cfg.MaxConns:
		o.conns++
		o.dial(t)
	case o.waiting.Len() < cfg.MaxWaiting:
		o.enqueue(t)
	default:
		return ErrClientBusy
	}
	return nil
}

// takeIdle returns the connection that was used last, which is the likeliest to be alive.
func (o *origin) takeIdle(t *trip) *link {
	for i := len(o.client.idle) - 1; i >= 0 && o.idle > 0; i-- {
		// One that has been reset stays in the list until its OnClose.
		if k := o.client.idle[i]; k.origin == o && k.isAlive(t) {
			o.removeIdle(i)
			return k
		}
	}
	return nil
}

// isAlive takes a last look at an idle connection, which the server may have closed since the loop last polled.
// That is not worth a system call if the connection was in use just now, and t could be repeated.
func (k *link) isAlive(t *trip) bool {
	if t.idempotent && time.Since(k.idleSince) < justNow {
		return !k.rc.Closed()
	}
	return k.rc.AbortUnlessQuiet()
}

func (o *origin) removeIdle(i int) {
	o.client.idle = slices.Delete(o.client.idle, i, i+1)
	o.idle--
}

// dial makes a connection for t, in a place that has been counted.
func (o *origin) dial(t *trip) {
	c, k := o.client, &link{origin: o, trip: t}
	cfg := c.cfg.Dial
	if !o.at.secure {
		cfg.TLS = nil
	}
	t.link = k
	k.rc = c.loop.Dial(o.at.network, o.at.addr, k, &cfg)
	if k.trip != nil { // On a closed loop it has failed already.
		t.sendHead() // With output waiting, a shutdown lets the dial go on.
	}
}

func (o *origin) enqueue(t *trip) {
	t.queue, t.place = &o.waiting, o.waiting.PushBack(t)
	t.timer = o.client.loop.SetTimeout(o.client.cfg.Timeout, func() {
		t.leave()
		t.to.failed(ErrClientBusy, unsent)
	})
}

func (o *origin) nextWaiting() *trip {
	first := o.waiting.Front()
	if first == nil {
		return nil
	}
	t := first.Value.(*trip)
	t.leave()
	return t
}

// vacate gives up the place of a connection that has left the pool.
func (o *origin) vacate() {
	if t := o.nextWaiting(); t != nil {
		o.dial(t)
	} else if o.conns--; o.conns == 0 {
		delete(o.client.origins, o.at)
	}
}

// reuse takes back a connection that is fit for another request.
func (o *origin) reuse(k *link) {
	c := o.client
	if limit := k.idleLimit(); limit != c.cfg.Timeout {
		k.setTimeout(limit)
	}
	if t := o.nextWaiting(); t != nil {
		k.attach(t)
		return
	}
	k.state, c.idle = linkIdle, append(c.idle, k)
	k.idleSince = time.Now()
	o.idle++
	k.rc.Unref()
	switch {
	case k.rc.ShuttingDown():
		k.retire()
	case len(c.idle) > c.cfg.MaxIdle:
		c.idle[0].retire()
	}
}

// idleLimit ends before the server's own, so that no request is sent just as the server closes.
func (k *link) idleLimit() time.Duration {
	limit := k.origin.client.cfg.IdleTimeout
	if seconds := k.head.KeepAlive; seconds > 0 && seconds <= int64(limit/time.Second) {
		theirs := time.Duration(seconds) * time.Second
		return max(theirs-time.Second, theirs/2)
	}
	return limit
}

// retire closes an idle connection.
func (k *link) retire() {
	o := k.origin
	o.removeIdle(slices.Index(o.client.idle, k))
	k.state = linkGone
	k.rc.CloseNow(reactor.ErrIdleTimeout)
	o.vacate()
}
