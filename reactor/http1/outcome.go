package http1

import (
	"time"

	"github.com/evloop/evloop/reactor"
)

// An Outcome is how an exchange ended. See [Config.OnDone].
type Outcome struct {
	// Status is that of the reply, or 0 if the connection ended before there was one.
	Status int
	// Bytes is how much body was given to the connection, without its framing.
	Bytes int64
	// Start is when the request's first byte was read.
	Start time.Time
	// Duration runs from Start until the connection had the whole reply and was no
	// longer full, or until the exchange failed.
	Duration time.Duration
	// Err is nil if the handler's reply went out whole, whatever its status.
	// Otherwise it is why the request was refused, or the reply failed or was cut off.
	Err error
}

// retire follows the end of an exchange, once it is off its connection's queue.
func (x *exchange) retire() {
	s := x.conn.srv
	x.uncount()
	if s.cfg.OnDone == nil {
		s.pool.put(x)
		return
	}
	x.body = nil
	x.copyRequest()
	s.unreported = append(s.unreported, x)
	if !s.reportDue {
		s.reportDue = true
		s.loop.NextTick(s.reportTick)
	}
}

// report calls OnDone for the exchanges that have ended. It runs only where user code may.
func (s *Server) report() {
	for i := 0; i < len(s.unreported); i++ { // OnDone may end more.
		x := s.unreported[i]
		x.report()
		s.unreported[i] = nil
		s.pool.put(x)
	}
	s.unreported = s.unreported[:0]
}

func (x *exchange) report() {
	s, r := x.conn.srv, &x.reply
	outcome := Outcome{Start: x.began, Duration: time.Since(x.began), Err: x.cause}
	if r.started() {
		outcome.Status = r.status
		if x.hasBody() {
			outcome.Bytes = r.written
		}
	}
	r.end() // The Request can be read, and nothing more.
	x.lend()
	defer x.release()
	defer x.contain()
	reactor.Attribute(s.loop, s.cfg.OnDone)
	s.cfg.OnDone((*Request)(x.handle), outcome)
}

// retireSent retires the exchange whose reply the connection was still sending.
func (c *conn) retireSent(cause error) {
	if x := c.sending; x != nil {
		c.sending = nil
		x.noteCause(cause)
		x.retire()
	}
}
