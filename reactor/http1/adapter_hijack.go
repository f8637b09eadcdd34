package http1

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"strings"
)

// Hijack waits for the replies to earlier requests to leave, sends what the handler
// has written, and hands over the connection.
func (w *responseWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	if w.err != nil {
		return nil, nil, w.err
	}
	b, taken := w.bridge, make(chan net.Conn, 1)
	b.seat.vacate()
	send := func(x *exchange) { x.reply.status, x.reply.framing = http.StatusSwitchingProtocols, headless }
	if w.final != nil {
		send = w.batch(w.buffer)
	}
	w.buffer, w.err = nil, http.ErrHijacked
	b.post(func(x *exchange) {
		x.owner = nil
		b.w.OnAbort(b.aborted)
		x.hooks.takeOver = func(c *conn) { taken <- c.hijacked() }
		if send(x); x.reply.framing == whole {
			x.reply.flush()
		}
		// The reply is not ended, so that the handler hears if the client goes first.
		x.conn.advance()
	})
	var conn net.Conn
	select {
	case conn = <-taken:
	case <-b.alive.Done():
		return nil, nil, context.Cause(b.alive)
	}
	var unread []byte
	if b.body != nil {
		unread = b.body.takeRest()
	}
	return conn, bufio.NewReadWriter(readerAfter(unread, conn), bufio.NewWriter(conn)), nil
}

// readerAfter has all of unread in its buffer, since many callers take only that and then read conn itself.
func readerAfter(unread []byte, conn net.Conn) *bufio.Reader {
	const usualSize = 4 << 10
	in := bufio.NewReaderSize(io.MultiReader(bytes.NewReader(unread), conn), max(len(unread), usualSize))
	_, _ = in.Peek(len(unread)) // They are at hand, and fit.
	return in
}

func (c *conn) hijacked() net.Conn {
	if n := c.probe.takeSentAhead(); n > 0 {
		return &probedConn{c.rc.NetConn().(halfCloser), statusLinePrefix[:n]}
	}
	return c.rc.NetConn()
}

type halfCloser interface {
	net.Conn
	CloseWrite() error
}

// A probedConn leaves out the start of a status line that probes have sent already.
type probedConn struct {
	halfCloser
	sent string
}

func (c *probedConn) Write(p []byte) (int, error) {
	skipped := min(len(p), len(c.sent))
	if !strings.HasPrefix(c.sent, string(p[:skipped])) {
		skipped, c.sent = 0, ""
	}
	if skipped > 0 {
		c.sent = c.sent[skipped:]
	}
	n, err := c.halfCloser.Write(p[skipped:])
	return skipped + n, err
}
