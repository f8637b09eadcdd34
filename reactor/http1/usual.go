package http1

import (
	"net/http"
	"slices"

	"github.com/evloop/evloop/reactor/http1/internal/h1/httpwire"
)

// usualRest is the most that follows the headers which a usual reply's handler has set.
const usualRest = len("Content-Length: 1024\r\n\r\n") + smallBody

// isUsual reports whether x, whose handler has just returned, is a short 200 that
// has nothing to wait for and changes nothing about its connection.
func (x *exchange) isUsual() bool {
	c, r := x.conn, &x.reply
	return !r.deferred && r.framing == whole && r.status == http.StatusOK && len(r.body) <= smallBody &&
		!r.sized && !r.closes && r.trailers == nil && r.files == nil &&
		!x.isHead && !x.head.HTTP10 && !x.head.Last && x.inbound == nil && x.hooks == nil && x.charged == 0 &&
		x.handle != nil && x.cause == nil && c.first == x && c.probe == nil && c.srv.cfg.OnDone == nil
}

// sendUsual is the rest of dispatch, without the cases that isUsual has ruled out.
// It leaves x as the server's spare, so it clears all that such an exchange can have set.
func (c *conn) sendUsual(x *exchange) {
	s, r := c.srv, &x.reply
	var out []byte
	if len(r.header) == 0 && !r.hasDate && !r.hasType && len(r.body) > 0 {
		out = s.start.withRoom()
	} else {
		s.out = append(s.start.appendTo(s.out[:0], http.StatusOK, !r.hasDate, !r.hasType && len(r.body) > 0), r.header...)
		s.out = slices.Grow(s.out, usualRest)
		out = s.out
	}
	out = append(append(httpwire.AppendLength(out, int64(len(r.body))), httpwire.CRLF...), r.body...)
	_, _ = c.rc.Write(out) // OnClose follows a failure.
	c.first, c.last, c.inFlight = nil, nil, 0

	w := x.handle
	c.handle, w.x, x.handle = w, nil, nil
	x.head = httpwire.RequestHead{}
	x.conn, x.raw, x.body, x.ownsBody, x.alone = nil, nil, nil, false, false
	r.header, r.body, r.written, r.length = r.header[:0], r.body[:0], 0, 0
	r.life, r.hasType, r.hasDate, r.verbatim, r.wantDrain = drafting, false, false, false, false
	if cap(r.header) <= smallBuffer {
		s.spare = x
	}
}
