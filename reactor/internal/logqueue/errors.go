package logqueue

import (
	"log/slog"
	"time"
)

// errorsPerSecond keeps a peer that can cause an error from filling the log with it.
const errorsPerSecond = 10

// Errors is a Queue for a loop's default error handler, which logs to [slog.Default] at a bounded rate.
// Its own methods belong to one goroutine.
type Errors struct {
	Queue
	since   time.Duration // when the current second began
	logged  int
	skipped int
}

// Report logs err with args, unless this second has had its share. If err is the
// first to be skipped it returns true, and the caller should call AdmitSkipped a second later.
func (e *Errors) Report(now time.Duration, err error, args ...any) (firstSkipped bool) {
	if now-e.since >= time.Second {
		e.since, e.logged = now, 0
	}
	if e.logged == errorsPerSecond {
		e.skipped++
		return e.skipped == 1
	}
	e.logged++
	e.Logger(slog.Default()).Error("evloop", append([]any{"err", frozenError{err.Error(), err}}, args...)...)
	return false
}

// AdmitSkipped logs how many errors were skipped, if any were.
func (e *Errors) AdmitSkipped() {
	if e.skipped > 0 {
		e.Logger(slog.Default()).Error("evloop: errors came too fast to be logged", "skipped", e.skipped)
		e.skipped = 0
	}
}

// A frozenError has its text already. Making that later, on the queue's goroutine, could read the loop's data.
type frozenError struct {
	text string
	err  error
}

func (e frozenError) Error() string { return e.text }
func (e frozenError) Unwrap() error { return e.err }
