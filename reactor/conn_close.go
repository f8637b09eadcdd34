package reactor

import (
	"cmp"
	"context"
	"fmt"
	"net"

	"github.com/evloop/evloop/reactor/internal/flow"
)

// CloseWrite sends a FIN after what is queued, and refuses further writes. Reading goes on,
// and when the peer has finished too the connection closes. A second call returns [net.ErrClosed].
func (c *Conn) CloseWrite() error {
	c.loop.check("Conn.CloseWrite")
	if !c.writable() {
		return c.opError("close", net.ErrClosed)
	}
	c.out.Shut = flow.Ending
	c.flushLater()
	c.closeIfBothEnded()
	return nil
}

// Close ends the connection without losing output: it sends what is queued and then a FIN, and
// discards input. It waits until the peer closes too, or has received everything and gone quiet.
// OnClose gives the outcome; see also [ConnConfig.CloseTimeout]. A second call returns [net.ErrClosed].
//
// Called in OnShutdown while input has arrived that the handler has not consumed, it is
// [Conn.CloseWithError] with [ErrShutdown], so that the peer does not take that input for served.
//
// Before OnOpen it cancels the dial or handshake, and OnClose gets an error that matches both
// [net.ErrClosed] and [context.Canceled]. If that drops what was written, Close returns such an error too;
// to have it delivered, call [Conn.CloseWrite] instead.
func (c *Conn) Close() error {
	c.loop.check("Conn.Close")
	return c.close(orderly, nil)
}

// CloseAfterUpload is like [Conn.Close], but waits longer. Use it to refuse a peer that reads nothing until it has
// sent all of a large message: closing the socket sooner would reset the peer and destroy the reply. Its input is
// discarded for up to 30 s, or until it has been quiet for 2 s. In a shutdown it is the same as Close.
func (c *Conn) CloseAfterUpload() error {
	c.loop.check("Conn.CloseAfterUpload")
	return c.close(afterUpload, nil)
}

// CloseWithError ends a stream that is incomplete. Like [Conn.Close] it delivers what is queued, but then
// the peer sees a reset, and so cannot take that for the whole. OnClose gets cause, or [ErrAborted] if that is nil.
func (c *Conn) CloseWithError(cause error) error {
	c.loop.check("Conn.CloseWithError")
	return c.close(cutShort, cmp.Or(cause, ErrAborted))
}

func (c *Conn) close(kind closeKind, cause error) (err error) {
	switch c.state {
	case connecting:
		var canceled error = canceledError{}
		if dropped := c.out.Len(); dropped > 0 {
			canceled = fmt.Errorf("%w, with %s unsent", canceled, plural(int64(dropped), "byte"))
			err = c.opError("close", canceled)
		}
		c.finish(cmp.Or(cause, c.openError(canceled)), c.queued() > 0 || kind == cutShort)
	case open:
		if kind != cutShort && c.loop.shutdown.telling == c && c.in.Len() > 0 {
			kind, cause = cutShort, errInputDropped
		}
		if cause != nil {
			c.noteCause(cause)
		}
		c.beginClose(kind)
	case broken:
		c.abort(nil)
	default:
		err = c.opError("close", net.ErrClosed)
	}
	return err
}

// Abort closes the connection now. Queued output is dropped, the peer sees a reset, and OnClose
// gets cause, or [ErrAborted] if that is nil. On a connection that has closed it does nothing.
func (c *Conn) Abort(cause error) {
	c.loop.check("Conn.Abort")
	c.abort(cmp.Or(cause, ErrAborted))
}

// CloseNow closes an idle connection without waiting for its peer. If the peer has received all output,
// it sees an orderly end; otherwise this is [Conn.Abort]. Either way OnClose gets cause, or [ErrAborted] if that is nil.
func (c *Conn) CloseNow(cause error) {
	c.loop.check("Conn.CloseNow")
	cause = cmp.Or(cause, ErrAborted)
	if c.state == open && c.undelivered() == 0 {
		c.finish(cause, false)
		return
	}
	c.abort(cause)
}

// Closed reports whether the connection has been closed or aborted, or has failed.
// It turns true at once, while OnClose may still be some way off.
func (c *Conn) Closed() bool {
	c.loop.check("Conn.Closed")
	return c.state > open
}

// AfterClose runs fn after OnClose, whichever handler the connection has by then. It suits
// bookkeeping that must survive [Conn.SetHandler]. If OnClose has been called, fn runs as a tick.
func (c *Conn) AfterClose(fn func()) {
	c.loop.check("Conn.AfterClose")
	mustBeFunc("Conn.AfterClose", fn == nil)
	if c.state == gone {
		c.loop.NextTick(fn)
		return
	}
	c.more().afterClose = append(c.more().afterClose, fn)
}

type canceledError struct{}

func (canceledError) Error() string { return "operation was canceled" }

func (canceledError) Is(target error) bool {
	return target == context.Canceled || target == net.ErrClosed
}

// openError describes a connection that never opened.
func (c *Conn) openError(err error) error {
	if c.fd < 0 {
		return &net.OpError{Op: "dial", Net: c.network, Addr: c.remoteAddr(), Err: err}
	}
	return c.opError("open", err)
}

// cutOff closes c because the loop can wait no longer. It returns the bytes that did not reach the peer.
// The end is clean if c was closing already and the peer has everything.
func (c *Conn) cutOff(cause error) (lost int, clean bool) {
	lost = c.undelivered()
	if c.state == lingering && lost == 0 {
		c.finish(nil, false)
		return 0, true
	}
	// A stream that was meant to go on ends in a reset, so that the peer does not take it for whole.
	// A connection that is between requests has lost nothing, so it ends in order.
	c.finish(cause, c.queued() > 0 || c.out.Shut == flow.Writable && !c.evictable())
	return lost, false
}
