package http1

import (
	"net"
	"net/http"

	"github.com/evloop/evloop/reactor"
)

// Upgrade ends the reply as 101 Switching Protocols, with the headers set so far,
// and hands the connection to h. The request's Upgrade header must list protocol.
// Once the running callback has returned, h gets OnOpen, and then the events
// of a new connection, as by [reactor.Conn.HandOver]. It has no idle timeout by then.
// If Upgrade fails, the reply is untouched. Then, or if the client goes while the
// 101 waits behind earlier output, h is never called.
func (w *Response) Upgrade(protocol string, h reactor.Handler) error {
	x := w.use("http1.Response.Upgrade")
	if x == nil {
		return net.ErrClosed
	}
	asked := x.head.HasUpgrade && x.fields().HasToken("Connection", "upgrade") && x.fields().HasToken("Upgrade", protocol)
	if !asked || x.reply.life != drafting || x.conn.reading == x {
		return ErrNotUpgradable
	}
	w.SetHeader("Upgrade", protocol)
	w.SetHeader("Connection", "Upgrade")
	x.reply.status = http.StatusSwitchingProtocols
	x.ensureHooks().takeOver = func(c *conn) { c.rc.HandOver(h) }
	w.End()
	return nil
}

// switches reports whether the connection passes to other hands after x.
func (x *exchange) switches() bool { return x.hooks != nil && x.hooks.takeOver != nil }

// handOver ends HTTP on the connection, after the head of x has left.
func (c *conn) handOver(x *exchange) {
	c.leave(handedOver)
	c.rc.SetIdleTimeout(0)
	x.hooks.takeOver(c)
}
