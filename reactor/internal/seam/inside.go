package seam

import (
	"log/slog"
	"net"
	"time"
)

// A Loop is a *reactor.Loop, which this package cannot name.
type Loop interface{ Post(fn func()) error }

// Insides are what a loop shows to this module's packages, and not to their users.
type Insides interface {
	Host
	Driver() Driver
	// PolledAt returns where the loop keeps the time of its last poll, on a clock that only moves forward.
	// It must only be read, and on the loop's goroutine.
	PolledAt() *time.Duration
	// Queued returns a logger that reaches to through the loop's queue of reports. Any goroutine may call it.
	Queued(to *slog.Logger) *slog.Logger
	// GuardsInput reports whether input must be spoilt after the callback that was given it.
	GuardsInput() bool
	Tracers() []Tracer
	// AfterDrain runs fn once no tick and no microtask is left, and before any other callback.
	// This is the moment at which a rejected promise counts as unhandled.
	AfterDrain(fn func())
	// NeverTell keeps a new *reactor.Conn from getting OnShutdown. Those that are told last do not wait for it.
	NeverTell(Conn)

	// Share has adopt give this loop a listener on the socket of original, which is another loop's. From then
	// on the clients are dealt in turn to original and to all that share it. No loop may be running.
	Share(original Listener, adopt func(net.Listener) (Listener, error)) (Listener, error)

	// EndTogether keeps this loop and the others turning until none has work. It comes before their runs.
	// shutDown is called, perhaps often and on any of them, when one has served its clients in a shutdown.
	// It reports whether the others are shutting down too.
	EndTogether(others []Loop, shutDown func() bool)
	// Leave follows each one's run, on its goroutine.
	Leave()
}

// A Listener is a *reactor.Listener.
type Listener interface {
	Addr() net.Addr
	Close() error
}

// Inside looks into a loop. Package reactor sets it.
var Inside func(Loop) Insides

// A Conn is a *reactor.Conn.
type Conn interface{ ShutdownLast() }

// These are calls on a connection for this module's protocols, and not for their users. Package reactor sets them.
var (
	// InputEnded reports whether OnEOF has been called, and is not to be called again.
	InputEnded func(Conn) bool
	// DeferEOF is for use in OnEOF. It has OnEOF called again, with no rest, in the next turn in which reading
	// is not paused. It lets a handler treat the rest as one more message, and pause until that is answered.
	DeferEOF func(Conn)
	// AbortUnlessQuiet is for a kept connection that is about to be used again, and whose peer should have nothing to
	// say. It looks at the socket now, without waiting for the next turn. If the peer has sent anything or has closed,
	// it aborts the connection. It reports whether the connection is still open. It costs one system call.
	AbortUnlessQuiet func(Conn) bool
)
