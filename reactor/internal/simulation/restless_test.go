package simulation_test

import (
	"time"

	"github.com/evloop/evloop/reactor"
)

// newRestlessPlan has a restless handler at both ends of one route.
func newRestlessPlan(seed uint64) plan {
	p := newPlan(seed)
	p.Routes = p.Routes[:1]
	p.Routes[0].Ending, p.Routes[0].Blocking = anyhow, false
	return p
}

// A restless handler calls its connection's methods in any order, from its events, from ticks and
// from timers, also before OnOpen and after OnClose. When it has run out of moves it reads to the end.
type restless struct {
	handler
	moves int
}

const movesEach = 40

func (h *restless) dial(l *reactor.Loop, r *route, to address) {
	h.began = true
	c := l.Dial(to.network, to.addr, h, &reactor.DialConfig{ConnConfig: r.Front.config(clientTLS(r.Front))})
	if h.startTLS == nil {
		h.fidget(c)
	}
}

func (h *restless) OnOpen(c *reactor.Conn) {
	h.handler.OnOpen(c)
	h.keepMoving(c)
}

func (h *restless) keepMoving(c *reactor.Conn) {
	if h.moves >= movesEach {
		h.resume(c)
		c.SetIdleTimeout(0)
		_ = c.CloseWrite() // it may have been called already
		return
	}
	h.move(c)
	c.Loop().SetTimeout(h.dice.duration(50*time.Millisecond), func() { h.keepMoving(c) })
}

func (h *restless) OnData(c *reactor.Conn, data []byte) int {
	h.input("OnData", data)
	n := pick(h.dice, len(data), len(data), h.dice.IntN(len(data)))
	h.consumed += n
	h.fidget(c)
	return n
}

func (h *restless) OnEOF(c *reactor.Conn, rest []byte) {
	h.input("OnEOF", rest)
	h.sawEOF = true
	h.fidget(c)
}

func (h *restless) OnDrain(c *reactor.Conn) {
	h.handler.OnDrain(c)
	h.fidget(c)
}

func (h *restless) OnTimeout(c *reactor.Conn) {
	h.event("OnTimeout")
	h.fidget(c)
}

func (h *restless) OnClose(c *reactor.Conn, err error) {
	h.handler.OnClose(c, err)
	h.fidget(c)
}

func (h *restless) fidget(c *reactor.Conn) {
	for h.moves < movesEach && h.dice.oneIn(2) {
		h.move(c)
	}
}

func (h *restless) move(c *reactor.Conn) {
	h.moves++
	switch n := h.dice.IntN(100); {
	case n < 40 && h.written < len(h.payload):
		h.write(c, h.nextPiece(h.dice))
		h.note("has written %d", h.written)
	case n < 40:
	case n < 55:
		h.note("PauseRead")
		h.paused = true
		c.PauseRead()
	case n < 60:
		c.Yield()
	case n < 75:
		h.resume(c)
	case n < 82:
		h.note("SetHandler")
		c.SetHandler(h)
	case n < 86:
		c.SetIdleTimeout(h.dice.duration(time.Second) + time.Millisecond)
	case n < 95:
		pick(h.dice, c.Loop().NextTick, func(fn func()) { c.Loop().SetImmediate(fn) })(func() { h.fidget(c) })
	case n < 98:
		h.note("CloseWrite %v", c.CloseWrite())
	case n < 99:
		h.close(c)
	default:
		h.abort(c)
	}
}
