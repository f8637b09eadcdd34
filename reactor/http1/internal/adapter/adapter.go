// Package adapter runs a net/http handler for an exchange. The handler has a goroutine of its own, so that it may
// block, and a bridge carries the request to it and the reply back to the loop.
package adapter

import (
	"net/http"
	"time"

	"github.com/evloop/evloop/reactor/http1/internal/exchange"
	"github.com/evloop/evloop/reactor/http1/internal/message"
)

// Limits bound the work that an Adapter starts. Each is positive. The public AdapterConfig describes them.
type Limits struct {
	MaxRunning  int
	MaxWaiting  int
	WaitTimeout time.Duration
}

// Why a request gets no goroutine, or gives its goroutine up before the handler has run.
var (
	ErrCrowded = &message.Refusal{Status: http.StatusServiceUnavailable, Reason: "too many requests are waiting"}
	ErrNoTurn  = &message.Refusal{Status: http.StatusServiceUnavailable, Reason: "the request waited too long for its turn"}
)

// An Adapter serves exchanges with one handler. Servers on several loops may share it.
type Adapter struct {
	handler http.Handler
	limiter *limiter
}

// New returns an Adapter for h.
func New(h http.Handler, limits Limits) *Adapter {
	return &Adapter{handler: h, limiter: newLimiter(limits)}
}

// Serve has the handler answer x, whose reply must be open.
func (a *Adapter) Serve(x *exchange.Exchange) {
	if string(x.Head().Target) == "*" { // It asks about the server, and no handler.
		x.End()
		return
	}
	x.PassOn() // The reply may have a delegate already, if the handler was called directly.
	if !x.AdmitStream() {
		return
	}
	claim := a.limiter.enter()
	if claim == nil {
		x.Fail(ErrCrowded)
		return
	}
	// A pipeline would otherwise take every slot for replies that only wait their turn.
	x.Reserve()
	go a.run(newBridge(x, claim))
}

func (a *Adapter) run(b *bridge) {
	last := func(x *exchange.Exchange) { x.Fail(message.ErrHandler) } // unless the handler returns
	defer func() {
		if v := recover(); v != nil {
			last = b.panicked(v)
		}
		b.end(last)
	}()
	if !b.claim.await(b.alive.Done()) {
		last = func(x *exchange.Exchange) { x.Fail(ErrNoTurn) }
		return
	}
	last = b.serve(a.handler)
}
