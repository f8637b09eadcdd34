package exchange

import (
	"context"
	"slices"
	"sync/atomic"
	"time"
)

// values are what handlers have noted about a request. They are also the root of its context, which other goroutines
// may read. So the loop never changes the list, but replaces it.
type values struct{ list atomic.Pointer[[]keyed] }

type keyed struct{ key, value any }

func (v *values) all() []keyed {
	if list := v.list.Load(); list != nil {
		return *list
	}
	return nil
}

func (v *values) Value(key any) any {
	for _, entry := range v.all() {
		if entry.key == key {
			return entry.value
		}
	}
	return nil
}

func (*values) Deadline() (time.Time, bool) { return time.Time{}, false }
func (*values) Done() <-chan struct{}       { return nil }
func (*values) Err() error                  { return nil }

// SetValue gives the request a value under key, in place of any other.
func (x *Exchange) SetValue(key, value any) {
	if x.gone() {
		return
	}
	v := &x.more().values
	list := slices.DeleteFunc(slices.Clone(v.all()), func(entry keyed) bool { return entry.key == key })
	list = append(list, keyed{key, value})
	v.list.Store(&list)
}

// Value returns the request's value for key, or nil.
func (x *Exchange) Value(key any) any {
	if x.extra == nil {
		return nil
	}
	return x.extra.values.Value(key)
}

// Context returns a context that has the request's values. It ends when the reply becomes impossible, with the
// reason as its cause, or else when the exchange ends.
func (x *Exchange) Context() context.Context {
	if x.gone() {
		ctx, cancel := context.WithCancel(context.Background())
		cancel()
		return ctx
	}
	e := x.more()
	if e.ctx == nil {
		e.ctx, e.cancel = context.WithCancelCause(&e.values)
		if e.aborted != nil || x.progress == closed {
			e.cancel(e.aborted)
		}
	}
	return e.ctx
}

// Values returns a context that has the request's values, and never ends.
func (x *Exchange) Values() context.Context { return &x.more().values }
