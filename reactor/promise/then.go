package promise

import (
	"errors"
	"runtime/debug"

	"github.com/evloop/evloop/reactor"
)

var errGoexit = errors.New("promise: the callback called runtime.Goexit")

// Then returns a promise of what fn makes of p's value. If p is rejected,
// fn is not called and the new promise is rejected with the same error.
func Then[T, U any](p *Promise[T], fn func(T) (U, error)) *Promise[U] {
	return derive("promise.Then", p, func(next *Promise[U]) {
		if p.err != nil {
			next.reject(p.err)
			return
		}
		reactor.Attribute(p.loop, fn)
		next.settle(fn(p.value))
	})
}

// Chain is [Then] for a callback that itself returns a promise, whose outcome the new promise
// takes on. The new promise is rejected if fn returns nil, a promise of another loop,
// or the new promise itself ([ErrCycle]).
func Chain[T, U any](p *Promise[T], fn func(T) *Promise[U]) *Promise[U] {
	return derive("promise.Chain", p, func(next *Promise[U]) {
		if p.err != nil {
			next.reject(p.err)
			return
		}
		reactor.Attribute(p.loop, fn)
		next.follow(fn(p.value))
	})
}

// Catch returns a promise of what fn makes of p's error. If p is fulfilled,
// fn is not called and the new promise is fulfilled with the same value.
func (p *Promise[T]) Catch(fn func(error) (T, error)) *Promise[T] {
	return derive("promise.Promise.Catch", p, func(next *Promise[T]) {
		if p.err == nil {
			next.resolve(p.value)
			return
		}
		reactor.Attribute(p.loop, fn)
		next.settle(fn(p.err))
	})
}

// Finally calls fn once p has settled either way, and returns a promise with p's outcome,
// unless fn panics. It does not handle a rejection: the new promise carries it on.
func (p *Promise[T]) Finally(fn func()) *Promise[T] {
	return derive("promise.Promise.Finally", p, func(next *Promise[T]) {
		reactor.Attribute(p.loop, fn)
		fn()
		next.follow(p)
	})
}

// derive returns a promise that step is to settle once p has settled. If step does not return, it is rejected.
func derive[T, U any](method string, p *Promise[T], step func(next *Promise[U])) *Promise[U] {
	p.loop.CheckGoroutine(method)
	next := newPromise[U](p.loop)
	p.react(func() {
		returned := false
		defer func() {
			if value := recover(); value != nil {
				next.reject(&reactor.PanicError{Value: value, Stack: debug.Stack()})
			} else if !returned {
				next.reject(errGoexit)
			}
		}()
		step(next)
		returned = true
	})
	return next
}

// follow gives p the outcome of leader. As in JavaScript, one microtask subscribes and another copies.
func (p *Promise[T]) follow(leader *Promise[T]) {
	if leader == p {
		p.reject(ErrCycle)
		return
	}
	if err := leader.checkUsableOn(p.loop); err != nil {
		p.reject(err)
		return
	}
	p.loop.QueueMicrotask(func() {
		leader.react(func() { p.settle(leader.value, leader.err) })
	})
}
