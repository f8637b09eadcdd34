package adapter

import (
	"sync/atomic"
	"time"
)

// A limiter bounds how many handlers are at work. Each needs one of its slots. Any goroutine may use it.
type limiter struct {
	limits  Limits
	slots   chan struct{} // holds a token for each handler at work; senders are served in order
	waiting atomic.Int64
}

func newLimiter(limits Limits) *limiter {
	return &limiter{limits: limits, slots: make(chan struct{}, limits.MaxRunning)}
}

// enter gives a request a slot, or else lets it wait for one. It returns nil if too many are waiting already.
func (l *limiter) enter() *claim {
	c := &claim{limiter: l}
	if l.takeFree() {
		c.state.Store(holding)
	} else if l.waiting.Add(1) > int64(l.limits.MaxWaiting) {
		l.waiting.Add(-1)
		return nil
	}
	return c
}

func (l *limiter) takeFree() bool {
	select {
	case l.slots <- struct{}{}:
		return true
	default:
		return false
	}
}

// take waits for a slot, until the timeout or until gone is closed.
func (l *limiter) take(gone <-chan struct{}) bool {
	if l.takeFree() {
		return true
	}
	select {
	case l.slots <- struct{}{}:
		return true
	case <-time.After(l.limits.WaitTimeout):
	case <-gone:
	}
	return false
}

// The states of a claim.
const (
	queueing  int32 = iota // it has yet to get a slot
	holding                // it has one
	suspended              // it has given that up until the request's body is in
	released               // it has given that up for good
)

// A claim is one request's hold on a slot. A handler may read and write on several goroutines, so each change of
// state is atomic.
type claim struct {
	limiter *limiter
	state   atomic.Int32
}

// await waits for the request's first slot, and reports whether it has got one.
func (c *claim) await(gone <-chan struct{}) bool {
	if c.state.Load() == holding {
		return true
	}
	defer c.limiter.waiting.Add(-1)
	if !c.limiter.take(gone) {
		return false
	}
	c.state.Store(holding)
	return true
}

// suspend gives up the slot while the handler waits for its request's body.
func (c *claim) suspend() {
	if c.state.CompareAndSwap(holding, suspended) {
		<-c.limiter.slots
	}
}

// resume waits for a slot again. If none comes in time the handler goes on without one, since the handlers that have
// them may be waiting for a lock that it holds.
func (c *claim) resume(gone <-chan struct{}) {
	if c.state.Load() != suspended || !c.limiter.take(gone) {
		return
	}
	if !c.state.CompareAndSwap(suspended, holding) {
		<-c.limiter.slots
	}
}

// release gives up the slot for good.
func (c *claim) release() {
	if c.state.Swap(released) == holding {
		<-c.limiter.slots
	}
}
