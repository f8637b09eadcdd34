package promise

import (
	"strings"

	"github.com/evloop/evloop/reactor"
)

// A Result is the outcome of a promise: its Value, or else its Err.
type Result[T any] struct {
	Value T
	Err   error
}

// All returns a promise of the values of ps, in the order of ps. It is rejected as soon as one of
// them is. With no promises it is fulfilled at once.
func All[T any](l *reactor.Loop, ps ...*Promise[T]) *Promise[[]T] {
	values := make([]T, len(ps))
	return combine("promise.All", l, ps, func(all *Promise[[]T], i int, p *Promise[T]) {
		if p.err != nil {
			all.reject(p.err)
		}
		values[i] = p.value
	}, func(all *Promise[[]T]) { all.resolve(values) })
}

// AllSettled returns a promise of the outcomes of ps, in the order of ps, once all have settled.
// With no promises it is fulfilled at once.
func AllSettled[T any](l *reactor.Loop, ps ...*Promise[T]) *Promise[[]Result[T]] {
	results := make([]Result[T], len(ps))
	return combine("promise.AllSettled", l, ps, func(_ *Promise[[]Result[T]], i int, p *Promise[T]) {
		results[i] = Result[T]{p.value, p.err}
	}, func(all *Promise[[]Result[T]]) { all.resolve(results) })
}

// Race returns a promise with the outcome of the first of ps to settle.
// With no promises it never settles.
func Race[T any](l *reactor.Loop, ps ...*Promise[T]) *Promise[T] {
	return combine("promise.Race", l, ps, func(first *Promise[T], _ int, p *Promise[T]) {
		first.settle(p.value, p.err)
	}, func(*Promise[T]) {})
}

// Any returns a promise of the value of the first of ps to be fulfilled. If all are rejected, or
// there are none, it is rejected with an error whose Unwrap() []error gives theirs, in the order of ps.
func Any[T any](l *reactor.Loop, ps ...*Promise[T]) *Promise[T] {
	reasons := make([]error, len(ps))
	return combine("promise.Any", l, ps, func(first *Promise[T], i int, p *Promise[T]) {
		if p.err == nil {
			first.resolve(p.value)
		}
		reasons[i] = p.err
	}, func(first *Promise[T]) { first.reject(&noneFulfilledError{reasons}) })
}

// combine calls each as the inputs settle, and last after the final one. Either may settle the result,
// which then leaves the other inputs, so that one that stays pending for long does not keep it in memory.
// Every input counts as handled, also one that is rejected later.
func combine[T, U any](method string, l *reactor.Loop, inputs []*Promise[T], each func(result *Promise[U], i int, input *Promise[T]), last func(result *Promise[U])) *Promise[U] {
	l.CheckGoroutine(method)
	for _, p := range inputs {
		if err := p.checkUsableOn(l); err != nil {
			return Rejected[U](l, err)
		}
	}
	result, waiters, left := newPromise[U](l), make([]waiter, len(inputs)), len(inputs)
	result.onDemand = func(wanted bool) {
		for i := range waiters {
			waiters[i].setInterested(wanted)
		}
	}
	if left == 0 {
		last(result)
	}
	for i, p := range inputs {
		waiters[i].run = func() {
			if result.settled {
				return
			}
			each(result, i, p)
			left--
			if left == 0 {
				last(result)
			}
			if result.settled {
				for i := range waiters {
					waiters[i].leave()
				}
			}
		}
		p.add(&waiters[i])
	}
	return result
}

type noneFulfilledError struct{ reasons []error }

func (e *noneFulfilledError) Unwrap() []error { return e.reasons }

func (e *noneFulfilledError) Error() string {
	var text strings.Builder
	text.WriteString("promise: none was fulfilled")
	separator := ": "
	for _, reason := range e.reasons {
		text.WriteString(separator + reason.Error())
		separator = "; "
	}
	return text.String()
}
