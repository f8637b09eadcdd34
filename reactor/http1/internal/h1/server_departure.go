package h1

import (
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/message"
	"github.com/evloop/evloop/reactor/http1/internal/stream"
)

// A client that has gone looks just like one that has only finished sending and
// awaits its reply. Only a write tells them apart: a closed socket answers it
// with a reset. So while a reply is pending after EOF, we now and then send a
// byte that is sure to come next anyway. In the middle of a body that is not
// chunked there is no such byte, and a long silence has to count as a departure.

// statusLinePrefix begins every reply.
const statusLinePrefix = "HTTP/1.1 "

// goneAfter is how long a quiet reply is kept for a client that seems to have gone.
const goneAfter = 3 * time.Second

// probeTimes are when, after EOF, those bytes leave. The first lets a prompt reply leave in one piece.
var probeTimes = [...]time.Duration{200 * time.Millisecond, 300 * time.Millisecond, time.Second, goneAfter, 10 * time.Second}

// A probe finds out whether a client is still there.
type probe struct {
	timer     *reactor.Timer
	round     int  // of probeTimes
	sentAhead int  // how much of the next status line has been sent
	tested    bool // something has been written since the EOF, so a closed socket would have shown
}

func (p *probe) stop() {
	if p != nil && p.timer != nil {
		p.timer.Stop()
	}
}

func (p *probe) noteWrite() {
	if p != nil {
		p.tested = true
	}
}

// takeSentAhead returns how much of the status line that is due has left already.
func (p *probe) takeSentAhead() (n int) {
	if p != nil {
		n, p.sentAhead, p.tested = p.sentAhead, 0, true
	}
	return n
}

func (c *Conn) ensureProbe() *probe {
	if c.probe == nil {
		c.probe = new(probe)
	}
	return c.probe
}

// OnEOF implements [reactor.Handler].
func (c *Conn) OnEOF(*reactor.Conn, []byte) {
	if c.reading != nil {
		c.refuse(c.reading, nil, message.ErrTruncated)
	}
	c.regulate()
	if c.state < closed {
		p := c.ensureProbe()
		p.tested, p.timer = false, c.srv.Loop.SetTimeout(probeTimes[0], c.checkPresence)
	}
}

func (c *Conn) checkPresence() {
	p := c.probe
	if !c.sendProbe() && !p.tested && probeTimes[p.round] >= goneAfter && c.rc.Undelivered() == 0 {
		c.close()
		return
	}
	p.round++
	if p.round < len(probeTimes) {
		p.timer.Reset(probeTimes[p.round] - probeTimes[p.round-1])
	}
}

// sendProbe writes one byte, if the first reply has one to spare.
func (c *Conn) sendProbe() bool {
	var next string
	switch p, s := c.ensureProbe(), c.first; {
	case !s.begun && p.sentAhead < len(statusLinePrefix):
		next = statusLinePrefix[p.sentAhead : p.sentAhead+1]
		p.sentAhead++
	case s.framing == byChunks:
		next = "0" // A chunk's size may have leading zeros.
	default:
		return false
	}
	c.probe.noteWrite()
	_, _ = c.rc.WriteString(next) // OnClose or OnBroken follows a failure.
	return true
}

// OnBroken says that the client has gone while we held its input back. A body, or
// a request that changes something, is still delivered; mere questions are not.
func (c *Conn) OnBroken(_ *reactor.Conn, err error) {
	c.retireSent(stream.ClientGone(err))
	if !c.inBody() && (c.first == nil || !c.nextAlone && c.first.parser.Length == 0) {
		c.abort(err)
		return
	}
	if c.inBody() && c.reading.to != nil {
		c.reading.to.OnBroken()
	}
	c.advance()
}
