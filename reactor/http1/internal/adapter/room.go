package adapter

import (
	"sync/atomic"
	"time"
)

// A room bounds how many adapted handlers are at work. Any goroutine may use it.
type room struct {
	limits  Limits
	places  chan struct{} // holds a token for each handler at work; senders are served in order
	waiting atomic.Int64
}

func newRoom(limits Limits) *room {
	return &room{limits: limits, places: make(chan struct{}, limits.MaxRunning)}
}

// enter gives a request a place, or else a turn to wait for one. It returns nil if
// there is neither.
func (r *room) enter() *seat {
	s := &seat{room: r}
	if r.takeFree() {
		s.state.Store(seated)
	} else if r.waiting.Add(1) > int64(r.limits.MaxWaiting) {
		r.waiting.Add(-1)
		return nil
	}
	return s
}

func (r *room) takeFree() bool {
	select {
	case r.places <- struct{}{}:
		return true
	default:
		return false
	}
}

// take waits for a place, until the timeout or until gone is closed.
func (r *room) take(gone <-chan struct{}) bool {
	if r.takeFree() {
		return true
	}
	select {
	case r.places <- struct{}{}:
		return true
	case <-time.After(r.limits.WaitTimeout):
	case <-gone:
	}
	return false
}

// The states of a seat.
const (
	queueing int32 = iota // it has yet to get a place
	seated                // it has one
	away                  // it has given that up until the request's body is in
	vacated               // it has given that up for good
)

// A seat is one request's claim on the room. A handler may read and write on
// several goroutines, so each change of state is atomic.
type seat struct {
	room  *room
	state atomic.Int32
}

// await reports whether the request has got its first place.
func (s *seat) await(gone <-chan struct{}) bool {
	if s.state.Load() == seated {
		return true
	}
	defer s.room.waiting.Add(-1)
	if !s.room.take(gone) {
		return false
	}
	s.state.Store(seated)
	return true
}

func (s *seat) stepAway() {
	if s.state.CompareAndSwap(seated, away) {
		<-s.room.places
	}
}

// comeBack waits for a place again. If none comes in time the handler goes on
// without, since those who have them may be waiting for a lock that it holds.
func (s *seat) comeBack(gone <-chan struct{}) {
	if s.state.Load() == away && s.room.take(gone) && !s.state.CompareAndSwap(away, seated) {
		<-s.room.places
	}
}

func (s *seat) vacate() {
	if s.state.Swap(vacated) == seated {
		<-s.room.places
	}
}
