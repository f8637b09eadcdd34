// Package logqueue writes log records on a goroutine of its own, so that a log which
// blocks, such as a pipe that nobody reads, never holds up a loop.
package logqueue

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

const (
	// Limit is how many records may wait. Further ones are counted, and their number is logged.
	Limit = 256
	// Patience is the longest that Flush waits.
	Patience = 2 * time.Second
)

// A Queue holds the records that have yet to be written. Any goroutine may use it. The zero value is
// ready to use, and it has a goroutine only while records are waiting.
type Queue struct {
	mu      sync.Mutex
	waiting []entry
	lost    int
	lostTo  slog.Handler  // where the last record that was lost should have gone
	emptied chan struct{} // closed when the goroutine ends; nil if there is none
	stuck   bool          // Flush has given up on the write that is in progress
}

type entry struct {
	handler slog.Handler
	record  slog.Record
}

// Logger returns a logger that never blocks, and whose records reach to through the queue.
// The values in a record must not change afterwards.
func (q *Queue) Logger(to *slog.Logger) *slog.Logger { return slog.New(handler{to.Handler(), q}) }

type handler struct {
	slog.Handler
	queue *Queue
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return handler{h.Handler.WithAttrs(attrs), h.queue}
}

func (h handler) WithGroup(name string) slog.Handler {
	return handler{h.Handler.WithGroup(name), h.queue}
}

func (h handler) Handle(_ context.Context, record slog.Record) error {
	q := h.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) >= Limit {
		q.lost, q.lostTo = q.lost+1, h.Handler
		return nil
	}
	q.waiting = append(q.waiting, entry{h.Handler, record.Clone()})
	if q.emptied == nil {
		q.emptied = make(chan struct{})
		go q.write()
	}
	return nil
}

func (q *Queue) write() {
	for e, ok := q.next(); ok; e, ok = q.next() {
		_ = e.handler.Handle(context.Background(), e.record) // there is nowhere else to report to
	}
}

// next returns the oldest record, or false, which ends the goroutine.
func (q *Queue) next() (e entry, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.stuck = false
	if q.lost > 0 {
		record := slog.NewRecord(time.Now(), slog.LevelError, "evloop: reports were lost, because the log did not keep up", 0)
		record.Add("lost", q.lost)
		q.waiting = append(q.waiting, entry{q.lostTo, record})
		q.lost, q.lostTo = 0, nil
	}
	if len(q.waiting) == 0 {
		close(q.emptied)
		q.waiting, q.emptied = nil, nil
		return entry{}, false
	}
	e, q.waiting[0] = q.waiting[0], entry{}
	q.waiting = q.waiting[1:]
	return e, true
}

// Flush waits until all records have been written, or for Patience. If it has
// given up before and nothing has been written since, it returns at once.
func (q *Queue) Flush() {
	q.mu.Lock()
	emptied, stuck := q.emptied, q.stuck
	q.mu.Unlock()
	if emptied == nil || stuck {
		return
	}
	select {
	case <-emptied:
	case <-time.After(Patience):
		q.mu.Lock()
		defer q.mu.Unlock()
		q.stuck = q.emptied != nil
	}
}
