package reactor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
)

// Errors of the loop. They may arrive wrapped, so test for them with [errors.Is].
var (
	// ErrClosed means that the loop has been closed.
	ErrClosed = errors.New("reactor: the loop is closed")
	// ErrRunning means that the loop was asked to run while it was running.
	ErrRunning = errors.New("reactor: the loop is already running")
	// ErrShutdown means that something was refused or cut off because the loop is shutting down.
	ErrShutdown = errors.New("reactor: the loop is shutting down")
	// ErrTooManyJobs means that [Work] found its queue full.
	ErrTooManyJobs = errors.New("reactor: too many jobs are waiting")
)

// Errors that end a connection. They may arrive wrapped, so test for them with [errors.Is].
// The timeouts also match [os.ErrDeadlineExceeded].
var (
	// ErrAborted stands in for a nil cause given to [Conn.Abort].
	ErrAborted = errors.New("reactor: connection aborted")
	// ErrQueueFull means that a write would have passed [ConnConfig.MaxQueued].
	ErrQueueFull = errors.New("reactor: output queue is full")
	// ErrInputTooLarge means that the handler left more than [ConnConfig.MaxUnconsumed].
	ErrInputTooLarge = errors.New("reactor: too much unconsumed input")
	// ErrMemoryLimit means that the loop was past [WithMemoryLimit], and this connection held most.
	ErrMemoryLimit = errors.New("reactor: the loop's memory limit was reached")
	// ErrTooManyHandshakes means that the limit of [WithMaxHandshakes] was reached.
	ErrTooManyHandshakes = errors.New("reactor: too many TLS handshakes in flight")
	// ErrIdleTimeout is the cause with which [BaseHandler] closes an idle connection.
	ErrIdleTimeout error = timeoutError("reactor: idle timeout")
	// ErrWriteTimeout means that the peer took none of its output for the time given to [Conn.SetWriteTimeout].
	ErrWriteTimeout error = timeoutError("reactor: write timeout: the peer stopped reading")
	// ErrCloseTimeout means that the peer of a closing connection took nothing for [ConnConfig.CloseTimeout].
	ErrCloseTimeout error = timeoutError("reactor: close timeout: the peer stopped reading")
	// ErrHandshakeTimeout means that a TLS handshake outlasted [ConnConfig.HandshakeTimeout].
	ErrHandshakeTimeout error = timeoutError("reactor: TLS handshake timeout")
)

var errGoexit = errors.New("runtime.Goexit was called")

type timeoutError string

func (e timeoutError) Error() string { return string(e) }
func (timeoutError) Timeout() bool   { return true }
func (timeoutError) Temporary() bool { return true }

func (timeoutError) Is(target error) bool {
	return target == os.ErrDeadlineExceeded || target == context.DeadlineExceeded
}

// A PanicError is a recovered panic of a callback or a job, or its call of [runtime.Goexit].
type PanicError struct {
	Value any    // what was given to panic
	Stack []byte // of the goroutine that panicked, as from [debug.Stack]
}

// newPanicError takes the result of recover in a function that did not return.
func newPanicError(recovered any) *PanicError {
	if recovered == nil {
		recovered = errGoexit
	}
	return &PanicError{Value: recovered, Stack: debug.Stack()}
}

func (e *PanicError) Error() string { return fmt.Sprintf("panic: %v", e.Value) }

// Unwrap returns Value if it is an error.
func (e *PanicError) Unwrap() error {
	err, _ := e.Value.(error)
	return err
}

// A ShutdownError says what was cut off when the grace of a shutdown ran out.
// It matches [ErrShutdown].
type ShutdownError struct {
	Conns int   // connections that were aborted
	Bytes int64 // output of theirs that had not reached the peer
	Jobs  int   // jobs that had not finished
}

func (e *ShutdownError) Error() string {
	return fmt.Sprintf("reactor: the shutdown grace ran out: cut off %s with %s undelivered, and %s",
		plural(int64(e.Conns), "connection"), plural(e.Bytes, "byte"), plural(int64(e.Jobs), "job"))
}

// Unwrap returns [ErrShutdown].
func (e *ShutdownError) Unwrap() error { return ErrShutdown }

func plural(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
