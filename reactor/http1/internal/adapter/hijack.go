package adapter

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/exchange"
	"github.com/evloop/evloop/reactor/http1/internal/message"
)

// Hijack waits for the replies to earlier requests to leave, sends what the handler
// has written, and hands over the connection.
func (w *responseWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	if w.err != nil {
		return nil, nil, w.err
	}
	if w.bridge.request.head.Proto == message.HTTP2 { // Other streams share the connection.
		return nil, nil, http.ErrNotSupported
	}
	b, taken := w.bridge, make(chan net.Conn, 1)
	b.claim.release()
	withHead, send := w.final != nil, func(*exchange.Exchange) {}
	if withHead {
		send = w.batch(w.buffer)
	}
	w.buffer, w.err = nil, http.ErrHijacked
	b.post(func(x *exchange.Exchange) {
		send(x)
		if !x.Ended() {
			x.Hijack(withHead, func(c *reactor.Conn, sentAhead string) { taken <- hijacked(c, sentAhead) })
		}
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

func hijacked(c *reactor.Conn, sentAhead string) net.Conn {
	if sentAhead != "" {
		return &probedConn{c.NetConn().(halfCloser), sentAhead}
	}
	return c.NetConn()
}

type halfCloser interface {
	net.Conn
	CloseWrite() error
}

// A probedConn leaves out the start of a status line that the server has sent already, to find out whether the client
// was still there.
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
