package seam

import (
	"log/slog"
	"net"
)

// A Loop is a *reactor.Loop, which this package cannot name.
type Loop interface{ Post(fn func()) error }

// Insides are what a loop shows to this module's packages, and not to their users.
type Insides interface {
	Host
	Driver() Driver
	// Turn returns how many turns the loop has begun.
	Turn() uint64
	// Queued returns a logger that reaches to through the loop's queue of reports. Any goroutine may call it.
	Queued(to *slog.Logger) *slog.Logger
	// GuardsInput reports whether input must be spoilt after the callback that was given it.
	GuardsInput() bool
	Tracers() []Tracer
	// NeverTell keeps a new *reactor.Conn from getting OnShutdown. Those that are told last do not wait for it.
	NeverTell(conn interface{ ShutdownLast() })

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
