package reactor

import (
	"errors"
	"log/slog"
	"time"
)

// ReportError gives err to the loop's error handler, at once. A nil err is ignored.
func (l *Loop) ReportError(err error) {
	l.check("Loop.ReportError")
	l.report(err)
}

// Logger returns a logger for use in callbacks. It passes its records to [slog.Default] on another goroutine,
// through the queue of the default error handler, so a log that blocks does not block the loop.
// Give it only values that will not change. Any goroutine may call it, and use the result.
func (l *Loop) Logger() *slog.Logger { return l.errorLog.Logger(slog.Default()) }

func (l *Loop) report(err error) {
	switch {
	case err == nil:
	case l.onError != nil:
		l.onError(err)
	default:
		l.logError(err)
	}
}

// logError is the default error handler.
func (l *Loop) logError(err error) {
	var details []any
	if panicked, ok := errors.AsType[*PanicError](err); ok {
		details = []any{"stack", string(panicked.Stack)}
	}
	firstSkipped := l.errorLog.Report(l.now(), err, details...)
	if firstSkipped {
		l.after(time.Second, l.errorLog.AdmitSkipped)
	}
	if !l.stats.clock.Run.Running() { // the program may be about to end
		l.errorLog.Flush()
	}
}

// flushErrorLog lets the reports that were made so far come out before the program ends.
func (l *Loop) flushErrorLog() {
	l.errorLog.AdmitSkipped()
	l.errorLog.Flush()
}

func (l *insides) Queued(to *slog.Logger) *slog.Logger { return l.errorLog.Logger(to) }
