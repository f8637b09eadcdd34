package http1

import (
	"net/http"
	"slices"

	"github.com/evloop/evloop/reactor/http1/internal/h1/httpwire"
)

const (
	// maxSkipped is how much unwanted body is read to keep a connection open.
	maxSkipped = 256 << 10
	// bodyQuantum is how much of a whole body must arrive within each BodyTimeout.
	bodyQuantum = 1 << 10
)

// inbound is the state of a body that did not come in one piece with its head.
type inbound struct {
	decoder     httpwire.Decoder
	onBody      func(piece []byte, last bool)
	onTruncated func() // set by the adapter, whose handlers answer a body that is cut short themselves
	progress    int    // bytes since the deadline was last moved
	streamed    bool
	paused      bool
}

func (in *inbound) worthSkipping() bool {
	return in.decoder.Left() >= 0 && in.decoder.Left() <= maxSkipped
}

// wantsBody reports whether x can take more of its body, if only to discard it.
func (x *exchange) wantsBody() bool {
	in := x.inbound
	if in.onTruncated != nil && in.onBody != nil && x.conn.rc.Closed() {
		return true // The adapter keeps the rest, and its handler learns at once that the client has gone.
	}
	return !in.streamed || x.reply.ended() || in.onBody != nil && !in.paused
}

func (c *conn) readHead(data []byte) int {
	x := c.reading
	if x == nil {
		x = c.newExchange()
	}
	n, err := x.head.Parse(data, httpwire.Limits{Target: c.srv.cfg.MaxTarget, Head: c.srv.cfg.MaxHeader})
	isGet := x.head.Is(data, http.MethodGet)
	x.isHead = !isGet && x.head.Is(data, http.MethodHead)
	switch {
	case err != nil:
		x.raw = x.head.Salvage(data)
		c.refuse(x, refusalOf(err))
		return len(data)
	case n == 0:
		c.reading = x
		x.recount()
		return 0
	}
	c.doneReading()
	// Only safe methods may run side by side (RFC 9112, section 9.3.2). With bodies
	// and upgrades alone too, 100 and 101 never have a reply to wait for.
	x.alone = x.head.Length != 0 || x.head.HasUpgrade || !x.isHead && !isGet
	if c.nextAlone = x.alone && c.first != nil; c.nextAlone {
		x.uncount()
		c.srv.pool.put(x)
		return c.step(data)
	}
	x.raw = data[:n]
	if x.head.Length != 0 {
		return n + c.beginBody(x, data[n:])
	}
	c.noteRest(data[n:])
	c.dispatch(x)
	return n
}

// beginBody decides how a body is delivered. It returns how much of rest it used.
func (c *conn) beginBody(x *exchange, rest []byte) int {
	cfg, length := &c.srv.cfg, x.head.Length
	streamed, limit := cfg.StreamBody != nil && x.askStreamBody(), cfg.MaxBody
	if streamed {
		limit = cfg.MaxStreamedBody
	}
	switch {
	case c.state != serving:
		return 0
	case length > limit:
		c.refuse(x, refusalOf(httpwire.ErrBodySize))
		return 0
	case !streamed:
		c.invite(x)
		if length > 0 && length <= int64(len(rest)) {
			x.body = rest[:length:length]
			c.noteRest(rest[length:])
			c.dispatch(x)
			return int(length)
		}
	}
	x.copyRequest()
	x.inbound = &inbound{decoder: httpwire.NewDecoder(length, limit), streamed: streamed}
	c.reading, x.ownsBody = x, true
	if x.recount(); streamed {
		c.dispatch(x)
	}
	return 0
}

func (x *exchange) askStreamBody() bool {
	c, answered := x.conn, false
	x.lend()
	x.reply.life = ready // StreamBody can read the request, and no more.
	defer func() {
		x.release()
		if x.reply.life = drafting; !answered {
			c.refuse(x, errHandler)
		}
	}()
	defer x.contain()
	streamed := c.srv.cfg.StreamBody((*Request)(x.handle))
	answered = true
	return streamed
}

// invite sends 100 Continue, if the client is waiting for it.
func (c *conn) invite(x *exchange) {
	if x.head.Expects && !x.reply.started() {
		x.head.Expects = false
		c.writeHead([]byte("HTTP/1.1 100 Continue\r\n\r\n"))
	}
}

func (c *conn) readBody(x *exchange, data []byte) int {
	in := x.inbound
	piece, n, err := in.decoder.Next(data, c.srv.cfg.MaxHeader)
	if err != nil {
		c.refuse(x, refusalOf(err))
		return len(data)
	}
	last := in.decoder.Done()
	if in.progress += len(piece); last {
		c.noteRest(data[n:])
		c.doneReading()
	} else if in.progress >= bodyQuantum || in.streamed && len(piece) > 0 {
		in.progress = 0
		c.extend(forBody)
	}
	switch {
	case !in.streamed:
		if x.gather(piece); last {
			c.dispatch(x)
		}
	case last || len(piece) > 0:
		x.call(func() { in.onBody(piece, last) })
		c.expectNoMore(x)
	}
	return n
}

// gather adds to a whole body. Its buffer follows what has arrived, never what
// was announced, and doubles so that a large body is not copied over and over.
func (x *exchange) gather(piece []byte) {
	if len(piece) > cap(x.body)-len(x.body) {
		room := int64(max(len(piece), len(x.body)))
		if left := x.inbound.decoder.Left(); left >= 0 {
			room = min(room, int64(len(piece))+left)
		}
		x.body = append(slices.Grow([]byte(nil), len(x.body)+int(room)), x.body...)
		x.recount()
	}
	x.body = append(x.body, piece...)
}

func (c *conn) doneReading() {
	if c.reading != nil {
		c.reading = nil
		c.await(nothing)
	}
}

// dispatch runs the handler, and sends the reply if it is ready and first in line.
func (c *conn) dispatch(x *exchange) {
	x.lend()
	c.enqueue(x)
	if c.reading == nil && c.stopsAfter(x) {
		x.head.Last = true // or a client that keeps its pipeline full would never be told
	}
	x.runHandler()
	if x.isUsual() {
		c.sendUsual(x)
		return
	}

	r := &x.reply
	if !r.deferred {
		r.end()
	}
	if r.ended() {
		x.release()
	} else {
		if r.gathered() >= replyBuffer {
			r.flush()
		}
		if c.stopping() {
			x.announceShutdown()
		}
	}
	c.expectNoMore(x)
	if c.advance(); c.last == x {
		x.copyRequest()
		x.recount()
	}
	c.srv.report()
}

// expectNoMore has later input discarded, if x was the last request and is all in.
func (c *conn) expectNoMore(x *exchange) {
	if (x.head.Last || x.reply.closes) && !x.head.HasUpgrade && !x.mayHijack && c.reading == nil {
		c.state = max(c.state, ending)
	}
}

// truncate deals with a request whose client stopped sending in the middle of it.
func (c *conn) truncate(x *exchange) {
	if x.inbound == nil || x.inbound.onTruncated == nil || x.reply.ended() {
		c.refuse(x, errTruncated)
		return
	}
	c.doneReading()
	x.noteCause(bodyRefusal{errTruncated})
	x.reply.closes = true
	x.inbound.onTruncated()
}

// refuse answers x with an error, after the replies before it. Nothing that
// follows is taken for a request.
func (c *conn) refuse(x *exchange, err *refusal) {
	dispatched := x.inbound != nil && x.inbound.streamed
	tooLarge := err.status == http.StatusRequestEntityTooLarge
	x.refusedEarly = tooLarge || err == errMemory
	c.doneReading()
	c.state = max(c.state, ending)
	if x.raw == nil {
		x.head = httpwire.RequestHead{} // Its offsets are into bytes that we do not have.
	}
	if !dispatched {
		x.body = nil
		x.copyRequest()
		c.enqueue(x)
	}
	if !x.reply.ended() {
		var cause error = err
		if x.inbound != nil || tooLarge {
			cause = bodyRefusal{err}
		}
		x.noteCause(cause)
		x.abandon(cause)
		x.fail(err)
	}
	x.reply.closes = true
	c.advance()
}
