package reactor

import (
	"errors"
	"time"

	"github.com/evloop/evloop/reactor/internal/seam"
)

const (
	defaultShutdownGrace = 5 * time.Second
	defaultMemoryLimit   = 512 << 20
	defaultWorkers       = 64
	defaultMaxHandshakes = 10_000
)

// An Option configures a loop in [New]. Of two that set the same thing, the later wins.
// Options come from this module's packages, and are not meant to be written or called by others.
type Option func(*Loop, *seam.Settings)

// WithErrorHandler sends to fn the errors that have no caller to return to: recovered panics,
// failures to accept, and whatever is given to [Loop.ReportError]. It runs on the loop's goroutine,
// and its own panic is not recovered. It must not block.
//
// The default logs through [log/slog], ten errors a second at most, and on another goroutine. If the log
// blocks, 256 reports wait and the rest are counted. [Loop.Run] and [Loop.Close] wait up to 2 s for them.
func WithErrorHandler(fn func(error)) Option {
	return func(l *Loop, _ *seam.Settings) { l.onError = fn }
}

// WithShutdownGrace sets the grace of the shutdown that begins when the context
// of [Loop.Run] is cancelled. The default is 5 s.
func WithShutdownGrace(d time.Duration) Option {
	return func(l *Loop, _ *seam.Settings) { l.shutdown.defaultGrace = d }
}

// WithWorkers sets how many jobs [Work] runs at once. The default is 64.
func WithWorkers(n int) Option {
	return func(l *Loop, _ *seam.Settings) { l.jobs.Workers = n }
}

// WithMaxHandshakes sets how many TLS handshakes may be in flight, each from its first record on.
// A connection that would pass it is closed with [ErrTooManyHandshakes]. The default is 10,000.
func WithMaxHandshakes(n int) Option {
	return func(l *Loop, _ *seam.Settings) { l.handshakes.limit = n }
}

// WithMemoryLimit sets the most that the loop holds for all its connections together: their input and output
// by capacity, a shared string once, TLS's buffers, and whatever is given to [Conn.Charge]. Past it, those
// that hold most get OnMemoryLimit and are closed with [ErrMemoryLimit], until it is under again.
// The default is 512 MiB, and zero or less means no limit. [Stats.Held] is the total.
func WithMemoryLimit(bytes int64) Option {
	return func(l *Loop, _ *seam.Settings) { l.account.Limit = bytes }
}

// WithGoroutineCheck makes a method that belongs to the loop's goroutine panic, with its name,
// when another goroutine calls it while the loop runs. It costs microseconds a call: use it to debug.
//
// It also shows up input that is kept past its callback. Such a slice is overwritten with the byte 0xDD,
// at once or when the connection is done with it, and never holds another peer's bytes.
func WithGoroutineCheck() Option {
	return func(l *Loop, _ *seam.Settings) { l.checking = true }
}

func (l *Loop) checkOptions() error {
	switch {
	case l.jobs.Workers < 1:
		return errors.New("reactor: WithWorkers needs at least 1")
	case l.handshakes.limit < 1:
		return errors.New("reactor: WithMaxHandshakes needs at least 1")
	}
	return nil
}
