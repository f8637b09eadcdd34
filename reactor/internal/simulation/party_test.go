package simulation_test

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/evloop/evloop/reactor"
)

// A party is one end of a route, and what it has seen. Both directions carry the same payload.
type party struct {
	t       *testing.T
	name    string
	dice    dice
	trace   *trace
	payload []byte

	written  int // accepted by Write
	received int // offered, and checked
	consumed int

	began    bool // it has a connection, open or not
	opened   bool
	sawEOF   bool
	gaveUp   bool // it called Close or Abort
	finished bool
	err      error
}

func (p *party) note(format string, args ...any) {
	p.trace.add(p.name + " " + fmt.Sprintf(format, args...))
}

func (p *party) receive(data []byte) {
	if !bytes.HasPrefix(p.payload[p.consumed:], data) {
		p.t.Errorf("%s: the %d bytes at offset %d are not those that were sent", p.name, len(data), p.consumed)
	}
	assert.GreaterOrEqual(p.t, p.consumed+len(data), p.received, "%s: unconsumed input has vanished", p.name)
	p.received = p.consumed + len(data)
}

// A handler is a party on a loop. It checks each event against those that came before.
type handler struct {
	reactor.BaseHandler
	*party
	longestPause time.Duration
	startTLS     *tls.Config
	paused       bool
	sawShutdown  bool
}

func (h *handler) event(format string, args ...any) {
	h.note(format, args...)
	assert.True(h.t, h.opened, "%s: %s before OnOpen", h.name, format)
	assert.False(h.t, h.gaveUp || h.finished, "%s: %s after closing", h.name, format)
}

func (h *handler) OnOpen(c *reactor.Conn) {
	assert.False(h.t, h.opened, "%s: a second OnOpen", h.name)
	h.opened = true
	h.event("OnOpen")
	if h.startTLS != nil {
		assert.NoError(h.t, c.StartTLS(h.startTLS, func() { h.event("secured") }))
	}
	h.perhapsPause(c)
}

func (h *handler) input(event string, data []byte) {
	h.event(event+" %d", len(data))
	assert.False(h.t, h.paused, "%s: %s while paused", h.name, event)
	assert.False(h.t, h.sawEOF, "%s: %s after OnEOF", h.name, event)
	h.receive(data)
}

func (h *handler) OnDrain(c *reactor.Conn) {
	h.event("OnDrain")
	assert.Zero(h.t, c.Queued(), "%s: OnDrain with output queued", h.name)
}

func (h *handler) OnShutdown(c *reactor.Conn) {
	h.event("OnShutdown")
	assert.False(h.t, h.sawShutdown, "%s: a second OnShutdown", h.name)
	h.sawShutdown = true
	h.close(c)
}

func (h *handler) OnClose(c *reactor.Conn, err error) {
	h.note("OnClose %v", err)
	assert.False(h.t, h.finished, "%s: a second OnClose", h.name)
	assert.True(h.t, h.opened || err != nil, "%s: never opened, and no error says why", h.name)
	h.finished, h.err = true, err
}

func (h *handler) write(c *reactor.Conn, data []byte) (ok bool) {
	var n int
	var err error
	if h.dice.oneIn(3) {
		n, err = c.WriteString(string(data))
	} else {
		n, err = c.Write(data)
	}
	h.written += n
	return err == nil
}

func (h *handler) close(c *reactor.Conn) {
	if !h.finished && c.Close() == nil {
		h.note("Close")
		h.gaveUp = true
	}
}

func (h *handler) perhapsPause(c *reactor.Conn) {
	if h.dice.oneIn(6) {
		c.Yield()
	}
	if h.longestPause == 0 || !h.dice.oneIn(6) {
		return
	}
	h.note("PauseRead")
	h.paused = true
	c.PauseRead()
	c.Loop().SetTimeout(h.dice.duration(h.longestPause), func() { h.resume(c) })
}

func (h *handler) resume(c *reactor.Conn) {
	h.note("ResumeRead")
	h.paused = false
	c.ResumeRead()
}

func (h *handler) abort(c *reactor.Conn) {
	h.note("Abort")
	h.gaveUp = h.gaveUp || !h.finished
	c.Abort(errGaveUp)
}

// An echo sends back what it gets, in its own time.
type echo struct {
	handler
	mayHoldBack bool // its client does not wait for the echo before it finishes sending
}

func (e *echo) OnData(c *reactor.Conn, data []byte) int {
	e.input("OnData", data)
	if e.dice.oneIn(4) {
		data = data[:1+e.dice.IntN(len(data))]
		if !e.mayHoldBack || e.dice.oneIn(2) {
			c.ResumeRead()
		}
	}
	e.write(c, data)
	e.consumed += len(data)
	e.perhapsPause(c)
	return len(data)
}

func (e *echo) OnEOF(c *reactor.Conn, rest []byte) {
	e.input("OnEOF", rest)
	e.sawEOF = true
	last := bytes.Clone(rest)
	finish := func() {
		e.write(c, last)
		if e.dice.oneIn(2) {
			e.close(c)
			return
		}
		_ = c.CloseWrite() // if it fails, OnClose says why
	}
	if e.dice.oneIn(3) {
		c.Loop().SetTimeout(e.dice.duration(10*time.Millisecond), finish)
		return
	}
	finish()
}
