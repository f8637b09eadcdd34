package promise

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/evloop/evloop/reactor"
)

// Sleep returns a promise that is fulfilled when d has passed. It keeps the loop alive
// until then, except while all that waited for it have given up.
func Sleep(l *reactor.Loop, d time.Duration) *Promise[struct{}] {
	l.CheckGoroutine("promise.Sleep")
	p, began := newPromise[struct{}](l), time.Now()
	wake := func() { p.resolve(struct{}{}) }
	timer := l.SetTimeout(d, wake)
	p.onDemand = func(wanted bool) {
		switch slept := time.Since(began); {
		case !wanted:
			timer.Stop()
		case slept < d:
			timer.Reset(d - slept)
		default:
			wake()
		}
	}
	return p
}

// Timeout returns a promise with the outcome of p, or, if p has not settled when d has passed, with an
// error that matches [context.DeadlineExceeded] and [os.ErrDeadlineExceeded]. It keeps the loop alive
// until one or the other. p may be waited for again; a read that timed out has taken no input.
func Timeout[T any](p *Promise[T], d time.Duration) *Promise[T] {
	l := p.loop
	l.CheckGoroutine("promise.Timeout")
	result, began := newPromise[T](l), time.Now()
	result.perishable = p.perishable
	w := new(waiter)
	timer := l.SetTimeout(d, func() {
		w.leave()
		result.reject(timeoutError(d))
	})
	w.run = func() {
		timer.Stop()
		result.settle(p.value, p.err)
	}
	result.onDemand = func(wanted bool) {
		if !wanted {
			timer.Stop()
			w.leave()
			return
		}
		timer.Reset(max(d, 0) - time.Since(began))
		p.add(w)
	}
	p.add(w)
	return result
}

type timeoutError time.Duration

func (e timeoutError) Error() string {
	return fmt.Sprintf("promise: timed out after %v", time.Duration(e))
}

func (timeoutError) Timeout() bool   { return true }
func (timeoutError) Temporary() bool { return true }

func (timeoutError) Is(target error) bool {
	return target == context.DeadlineExceeded || target == os.ErrDeadlineExceeded
}
