package promise

import (
	"context"
	"errors"
	"sync"

	"github.com/evloop/evloop/reactor"
)

var (
	// ErrUnhandled marks a rejection that reaches the loop's error handler because nothing was
	// attached to its promise. The error that is reported wraps the reason too.
	ErrUnhandled = errors.New("promise: unhandled rejection")
	// ErrCycle rejects a promise whose Chain callback returned that same promise.
	ErrCycle = errors.New("promise: chained to itself")

	errNilReason  = errors.New("promise: rejected with a nil error")
	errNilPromise = errors.New("promise: given a nil promise to wait for")
	errOtherLoop  = errors.New("promise: given a promise of another loop to wait for")
)

// A Promise is pending until it settles, once: it is fulfilled with a value or rejected
// with an error. Only this package's functions make one.
type Promise[T any] struct {
	state
	value T
}

func newPromise[T any](l *reactor.Loop) *Promise[T] { return &Promise[T]{state: state{loop: l}} }

// New returns a pending promise and the functions that settle it. The first call of either wins.
// Rejecting with nil still rejects, with an error that says so.
func New[T any](l *reactor.Loop) (p *Promise[T], resolve func(T), reject func(error)) {
	l.CheckGoroutine("promise.New")
	p = newPromise[T](l)
	resolve = func(v T) {
		l.CheckGoroutine("a promise's resolve")
		p.resolve(v)
	}
	reject = func(err error) {
		l.CheckGoroutine("a promise's reject")
		p.reject(err)
	}
	return p, resolve, reject
}

// OnGiveUp has cancel called once, if p is still pending when all that waited for it have timed out,
// lost a race or been cancelled. It is for the maker of p, who can then stop the work behind it.
func (p *Promise[T]) OnGiveUp(cancel func()) {
	p.loop.CheckGoroutine("promise.Promise.OnGiveUp")
	once := sync.OnceFunc(cancel)
	p.addOnDemand(func(wanted bool) {
		if !wanted && !p.settled {
			p.loop.NextTick(once)
		}
	})
}

// OnDemand is for the maker of a promise that consumes something, as a read consumes input. fn is called with false
// when all that waited for p have given up, and with true if p is then waited for again. The maker leaves p pending
// meanwhile, so that the input stays for the next read. fn runs at once, inside the call that changed the demand.
//
// A value that such a promise does get would be lost otherwise, so [Await] returns it even if its context has ended.
func (p *Promise[T]) OnDemand(fn func(wanted bool)) {
	p.loop.CheckGoroutine("promise.Promise.OnDemand")
	p.perishable = true
	p.addOnDemand(fn)
}

// Resolved returns a promise that is fulfilled with v.
func Resolved[T any](l *reactor.Loop, v T) *Promise[T] {
	l.CheckGoroutine("promise.Resolved")
	p := newPromise[T](l)
	p.resolve(v)
	return p
}

// Rejected returns a promise that is rejected with err.
func Rejected[T any](l *reactor.Loop, err error) *Promise[T] {
	l.CheckGoroutine("promise.Rejected")
	p := newPromise[T](l)
	p.reject(err)
	return p
}

// Go runs work off the loop, as [reactor.Work] does, and returns a promise of its result.
func Go[T any](ctx context.Context, l *reactor.Loop, work func(context.Context) (T, error)) *Promise[T] {
	l.CheckGoroutine("promise.Go")
	p := newPromise[T](l)
	reactor.Work(ctx, l, work, p.settle)
	return p
}

func (p *Promise[T]) resolve(v T) { p.settle(v, nil) }

func (p *Promise[T]) reject(err error) {
	if err == nil {
		err = errNilReason
	}
	var none T
	p.settle(none, err)
}

func (p *Promise[T]) settle(v T, err error) {
	if p.settled {
		return
	}
	if err == nil {
		p.value = v
	}
	p.finish(err)
}

// checkUsableOn says why a promise of l cannot wait for p.
func (p *Promise[T]) checkUsableOn(l *reactor.Loop) error {
	switch {
	case p == nil:
		return errNilPromise
	case p.loop != l:
		return errOtherLoop
	}
	return nil
}
