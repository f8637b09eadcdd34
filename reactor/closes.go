package reactor

import (
	"time"

	"github.com/evloop/evloop/reactor/internal/seam"
)

// A closure is an OnClose that is waiting for the close phase.
type closure struct {
	conn   *Conn
	cause  error
	queued time.Duration
}

type closeQueue struct {
	waiting []closure
	batch   []closure // of the phase in progress
}

func (q *closeQueue) len() int { return len(q.waiting) + len(q.batch) }

// runCloses reports the connections that closed before the phase began, the latest first, as libuv does.
func (l *Loop) runCloses() {
	l.beginPhase(seam.Close)
	q := &l.closes
	if len(q.batch) == 0 {
		q.batch, q.waiting = q.waiting, q.batch
	}
	for last := len(q.batch) - 1; last >= 0; last-- {
		next := q.batch[last]
		q.batch[last], q.batch = closure{}, q.batch[:last]
		next.report()
	}
	if cap(q.batch) > largestIdleFifo {
		q.batch = nil
	}
}
