package http1

import (
	"time"

	"github.com/evloop/evloop/reactor"
)

const (
	// shutdownMoment is how long a connection that looks idle is kept in a shutdown,
	// for a request that is already on its way.
	shutdownMoment = 300 * time.Millisecond
	// shutdownHeaderTimeout keeps a slow header from using up the shutdown's grace.
	shutdownHeaderTimeout = time.Second
)

func (c *conn) stopping() bool { return c.srv.loop.ShuttingDown() }

func (c *conn) OnShutdown(*reactor.Conn) {
	for x := c.first; x != nil; x = x.next {
		x.announceShutdown()
	}
	c.regulate()
}

func (x *exchange) announceShutdown() {
	if x.hooks != nil && x.hooks.onShutdown != nil && x.reply.deferred {
		x.callSoon(x.hooks.onShutdown)
		x.hooks.onShutdown = nil
	}
}

// stopsAfter reports whether a shutdown ends the connection with x, because no
// other request is known to follow it.
func (c *conn) stopsAfter(x *exchange) bool {
	return (c.reading == x || !c.unread && x.next == nil && c.reading == nil) && c.stopping()
}
