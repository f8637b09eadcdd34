package balance

import (
	"net/http"
	"time"
)

// A Fault is a way in which an upstream fails a request. A client that leaves is none, and nor is a limit of ours.
type Fault uint8

// The first three take an upstream out at once.
const (
	Unreachable Fault = iota // the request did not get there
	Silent                   // it timed out
	Broken                   // its reply was malformed, or it hung up on a new connection
	Lost                     // a kept connection ended, or a reply was cut short
	refused                  // it answered 502, 503 or 504
)

// A Lease is one request's use of an upstream, and counts as load until it is released. The zero Lease has none.
type Lease[T any] struct {
	balancer *Balancer[T]
	upstream *Upstream[T]
	number   uint64
	period   uint64
	trial    bool
}

// Upstream returns the upstream, or nil once the lease has been released.
func (l *Lease[T]) Upstream() *Upstream[T] { return l.upstream }

// IsTrial reports whether the request is there to find out if an upstream that is out works again.
func (l *Lease[T]) IsTrial() bool { return l.trial }

func (l *Lease[T]) isCurrent() bool { return l.period == l.upstream.period }

// IsRefusal reports whether a reply's status says that the server cannot serve now, whatever it is asked.
func IsRefusal(status int) bool {
	return status >= http.StatusBadGateway && status <= http.StatusGatewayTimeout
}

// Answered takes the status of the upstream's reply.
func (l *Lease[T]) Answered(status int) {
	u := l.upstream
	if IsRefusal(status) {
		l.Failed(refused)
		return
	}
	if status >= http.StatusInternalServerError {
		l.noteError()
	}
	l.trial = false
	if !l.isCurrent() {
		return
	}
	u.refusals, u.lastAnswered = 0, max(u.lastAnswered, l.number)
	if u.rest > 0 {
		u.bringBack()
		l.period = u.period
		l.balancer.changed(u)
	}
}

// Completed says that the whole of the reply has arrived.
func (l *Lease[T]) Completed() { l.upstream.losses = 0 }

// Failed says that the upstream has failed the request.
func (l *Lease[T]) Failed(f Fault) {
	b, u := l.balancer, l.upstream
	if !l.isCurrent() {
		return
	}
	l.noteError()
	if f == Silent && u.lastAnswered > l.number {
		f = Lost // It has answered a later request, so it has not hung. This one is slow.
	}
	decisive := true
	switch f {
	case refused:
		u.refusals++
		decisive = u.refusals >= Run
	case Lost:
		u.losses++
		decisive = u.losses >= Run
	}
	// One that is out already has failed as the last resort, which puts off no trial.
	if l.trial || u.rest == 0 && decisive && b.anotherIsUp(u) {
		u.takeOut(f)
		b.changed(u)
	}
}

func (l *Lease[T]) noteError() {
	l.upstream.erredUntil = time.Now().Add(errorMemory)
	l.balancer.anyErredUntil = l.upstream.erredUntil
}

// Release ends the lease, and says nothing about the upstream. If it was a trial that had no result, the next request
// can be one. Releasing it again does nothing.
func (l *Lease[T]) Release() {
	b, u := l.balancer, l.upstream
	if u == nil {
		return
	}
	if u.trial == l.number {
		u.trial = 0
	}
	*l = Lease[T]{}
	b.addLoad(u, -1)
	if u.State() == Gone {
		b.changed(u)
	}
}
