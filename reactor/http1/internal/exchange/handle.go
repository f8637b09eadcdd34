package exchange

import (
	"fmt"

	"github.com/evloop/evloop/reactor/http1/internal/message"
)

// A Handle is how user code knows an exchange: it is the public Request and Response. An exchange is used again for
// later requests, but a handle never is. So one that is kept too long cannot reach another client.
type Handle struct{ x *Exchange }

// noExchange is what the zero Handle reads from. Nothing writes to it.
var noExchange = standIn(nil, true)

// standIn returns an exchange that has ended, and has an empty request.
func standIn(s *Server, outlives bool) *Exchange {
	x := &Exchange{server: s, head: new(message.Head), state: state{progress: closed, outlives: outlives}}
	x.reply.life = ended
	return x
}

// Open returns the exchange while its reply can still be added to, or else nil.
func (h *Handle) Open() *Exchange {
	if h.x == nil || h.x.Ended() {
		return nil
	}
	return h.x
}

// Use is Open for an exported method. It also reports a caller that is on the wrong goroutine, or that has
// forgotten to defer the reply.
func (h *Handle) Use(method string) *Exchange {
	x := h.x
	if x == nil || x.Ended() {
		h.Late(method)
		return nil
	}
	x.server.loop.CheckGoroutine(method)
	return x
}

// Spoil is Use for a method that gives up on the reply. A filter may do that even if the handler has ended it.
func (h *Handle) Spoil(method string) *Exchange {
	if x := h.x; x != nil && x.inFilter() && x.progress < sent {
		return x
	}
	return h.Use(method)
}

// Late is Use for a method that also works when the reply is over. It never returns nil.
func (h *Handle) Late(method string) *Exchange {
	x := h.x
	if x == nil {
		return noExchange
	}
	x.server.loop.CheckGoroutine(method)
	if x.Ended() && !x.running && !x.outlives {
		h.reportLate(method)
	}
	return x
}

// Read returns the exchange for a look at its request. That is empty if the exchange has gone on to another.
func (h *Handle) Read() *Exchange {
	if h.x == nil || h.x.handle == nil {
		return h.Late("a method of http1.Request")
	}
	return h.x
}

// reportLate reports the first late use of h.
func (h *Handle) reportLate(method string) {
	s := h.x.server
	if h.x == s.forgotten {
		h.x = s.finished
	} else {
		h.x.outlives = true
	}
	err := fmt.Errorf("http1: %s was called after the handler had returned, and did nothing; "+
		"a handler that replies later must call Response.Defer", method)
	_ = s.loop.Post(func() { s.loop.ReportError(err) }) // A closed loop has nobody to tell.
}

// maxSlab is the most handles that are allocated at once. With the allocator's own word they fill 8 KiB.
const maxSlab = 1023

// A slab hands out handles from arrays, so that a request needs no allocation of its own.
type slab struct {
	handles []Handle
	used    int
}

// next returns a new handle to x.
func (s *slab) next(x *Exchange) *Handle {
	if s.used == len(s.handles) {
		s.handles, s.used = make([]Handle, min(2*len(s.handles)+1, maxSlab)), 0
	}
	h := &s.handles[s.used]
	h.x, s.used = x, s.used+1
	return h
}

// abandon starts again with the smallest array. It follows each handle that goes on pointing to its own exchange.
// One handle keeps its whole array alive, and with it every exchange that the others point to.
func (s *slab) abandon() { *s = slab{} }
