package http1

import (
	"net"
	"net/http"

	"github.com/evloop/evloop/reactor"
)

// Upgrade ends the reply as 101 Switching Protocols, with the headers set so far,
// and hands the connection to h. The request's Upgrade header must list protocol.
// Once the running callback has returned, h gets OnOpen, and then at once any
// bytes that followed the request. The connection has no idle timeout by then.
// If Upgrade fails, the reply is untouched. Then, or if the client goes while the
// 101 waits behind earlier output, h is never called.
func (w *Response) Upgrade(protocol string, h reactor.Handler) error {
	x := w.open()
	if x == nil {
		return net.ErrClosed
	}
	asked := x.head.HasUpgrade && x.fields().HasToken("Connection", "upgrade") && x.fields().HasToken("Upgrade", protocol)
	if !asked || x.reply.life != drafting || x.conn.reading == x {
		return ErrNotUpgradable
	}
	w.SetHeader("Upgrade", protocol)
	w.SetHeader("Connection", "Upgrade")
	x.reply.status, x.ensureHooks().upgrade = http.StatusSwitchingProtocols, h
	w.End()
	return nil
}

// upgrade hands the connection over to h.
func (c *conn) upgrade(h reactor.Handler) {
	c.state = upgraded
	c.stopProbing()
	c.rc.SetIdleTimeout(0)
	c.srv.loop.NextTick(func() {
		// A tick belongs to no connection, so a panic in h has to end this one here.
		cause := errCutOff
		defer func() {
			if cause != nil {
				c.rc.Abort(cause)
			}
		}()
		c.rc.SetHandler(h)
		if c.paused {
			c.rc.ResumeRead()
		}
		c.rc.Handler().OnOpen(c.rc)
		if c.draining {
			c.rc.Handler().OnShutdown(c.rc)
		}
		if c.sawEOF {
			c.rc.Handler().OnEOF(c.rc, nil)
		}
		cause = nil
	})
}
