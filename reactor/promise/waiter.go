package promise

import (
	"fmt"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/internal/seam"
)

// state is the part of a promise that does not depend on the type of its value.
type state struct {
	loop        *reactor.Loop
	err         error
	first, last *waiter // while it is pending

	// onDemand, if set, is told when the last waiter has lost interest, and when there is one again.
	// It lets the operation behind the promise stop: a read takes no input, a timer frees the loop.
	onDemand   func(wanted bool)
	interested int32 // waiters
	unwanted   bool  // what onDemand was told last

	settled bool
	handled bool
	// perishable marks a value that would be lost if it were not delivered, such as input.
	perishable bool
}

// A waiter runs as a microtask once its promise has settled, unless it has left by then.
type waiter struct {
	run        func()
	task       *Task  // the one that run resumes, if any
	on         *state // nil unless it is waiting
	prev, next *waiter
	interested bool
}

// react runs reaction as a microtask once the promise has settled.
func (s *state) react(reaction func()) {
	if !s.settled {
		s.add(&waiter{run: reaction})
		return
	}
	s.handled = true
	s.loop.QueueMicrotask(reaction)
}

func (s *state) add(w *waiter) {
	s.handled = true
	if s.settled {
		s.loop.QueueMicrotask(w.run)
		return
	}
	w.on, w.prev = s, s.last
	if s.last == nil {
		s.first = w
	} else {
		s.last.next = w
	}
	s.last = w
	w.setInterested(true)
}

// leave reports whether w was waiting. If it was, it does not run, and the promise keeps nothing of it.
func (w *waiter) leave() bool {
	w.setInterested(false)
	if w.on == nil {
		return false
	}
	w.unlink()
	return true
}

func (w *waiter) unlink() {
	if w.prev == nil {
		w.on.first = w.next
	} else {
		w.prev.next = w.next
	}
	if w.next == nil {
		w.on.last = w.prev
	} else {
		w.next.prev = w.prev
	}
	w.on, w.prev, w.next, w.interested = nil, nil, nil, false
}

func (w *waiter) setInterested(interested bool) {
	s := w.on
	if s == nil || w.interested == interested {
		return
	}
	w.interested = interested
	if interested {
		s.interested++
	} else {
		s.interested--
	}
	s.updateDemand()
}

func (s *state) addOnDemand(fn func(wanted bool)) {
	earlier := s.onDemand
	s.onDemand = func(wanted bool) {
		if earlier != nil {
			earlier(wanted)
		}
		fn(wanted)
	}
}

func (s *state) updateDemand() {
	if unwanted := s.interested == 0; unwanted != s.unwanted {
		s.unwanted = unwanted
		if s.onDemand != nil {
			s.onDemand(!unwanted)
		}
	}
}

// finish settles a pending promise, and queues its waiters in the order in which they came.
func (s *state) finish(err error) {
	s.settled, s.err, s.onDemand = true, err, nil
	if err != nil && !s.handled {
		seam.Inside(s.loop).AfterDrain(s.reportIfUnhandled)
	}
	for w := s.first; w != nil; w = s.first {
		w.unlink()
		if w.task != nil && !s.perishable {
			w.task.noteEnd() // the end of its context counts if it came first
		}
		s.loop.QueueMicrotask(w.run)
	}
}

func (s *state) reportIfUnhandled() {
	if !s.handled {
		s.loop.ReportError(fmt.Errorf("%w: %w", ErrUnhandled, s.err))
	}
}
