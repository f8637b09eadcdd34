package main

import (
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/timers"
)

// expiriesPerTurn is how many keys are removed before the clients get a turn. With a loop timer
// for each key, a million that expire together would all run in one phase.
const expiriesPerTurn = 1000

// An expiry removes keys that have expired, even if nobody asks for them again.
type expiry struct {
	queue timers.Queue[*entry] // by the time since store.started
	timer *reactor.Timer       // for the first of them
	due   time.Duration        // when that fires, if it is set
	isSet bool
}

// setDeadline makes e expire once deadline has passed, or never if that is 0.
func (s *store) setDeadline(e *entry, deadline int64) {
	s.expiry.queue.Cancel(&e.inQueue) // Set alone would put off the work of moving it, for all such keys to one turn.
	if e.deadline = deadline; deadline == 0 {
		return
	}
	wait := time.Duration(min(max(deadline-s.now(), 0), longestTimer.Milliseconds())+1) * time.Millisecond
	e.inQueue.Value = e
	s.expiry.queue.Set(&e.inQueue, time.Since(s.started)+wait)
	s.expire(2) // so that keys go faster than they come, however many clients write in a turn
}

// expire removes up to limit keys that are due, and sets the timer for the rest.
func (s *store) expire(limit int) {
	x, now := &s.expiry, time.Since(s.started)
	for due := range x.queue.Due(now) {
		s.remove(due.Value)
		if limit--; limit == 0 {
			break
		}
	}
	if next, ok := x.queue.Next(); ok && (!x.isSet || next < x.due) {
		x.due, x.isSet = next, true
		x.timer.Reset(next - now)
	}
}

func (s *store) onExpiryTimer() {
	s.expiry.isSet = false
	s.expire(expiriesPerTurn)
}
