package seam

import (
	"reflect"
	"time"
)

// A Tracer watches one loop. Its methods are called on the goroutine that is running
// the loop, and must be quick. It reads the clock itself if it needs to.
type Tracer interface {
	// Attach is called once, when the loop has been built.
	Attach(Probe)
	// Phase is called when a phase begins, even one with nothing to run.
	Phase(Phase)
	// Enter and Leave surround each of the user's callbacks, also one that panics. They do not nest.
	Enter(Callback)
	Leave()
	// Attribute says whose work the callback does from now on. It may also come outside a callback.
	Attribute(Owner)
	// Lend says which goroutine runs the callback from now on: a task's, or with 0 the loop's own again.
	// It may also come outside a callback.
	Lend(goroutine uint64)
	// Detach is called once, when the loop has been closed.
	Detach()
}

// A Probe lets a Tracer look into its loop.
type Probe struct {
	// Epoch is the origin of Callback.Queued.
	Epoch time.Time
	// Counts may be called only from a Tracer's methods.
	Counts func() Counts
}

// Counts are the lengths of the loop's queues, and what is keeping it alive.
type Counts struct {
	Ticks, Microtasks, Immediates, Closes, Pending, Posts int

	// These leave out handles that are not referenced.
	Timers, Conns, Listeners, Watchers, IdleHooks, Jobs, Holds int
}

// Phase is a part of a turn, or a state between turns.
type Phase uint8

// A run is Start, perhaps Timers, then turns from Pending to Timers, and Stopped at the end.
// In a turn that may block, Sleep comes between Prepare and Poll. Closing the loop is Start,
// then Poll and Close, perhaps several times, then Stopped.
const (
	Stopped Phase = iota // the loop is not running
	Start                // ticks and microtasks that were queued while it was not
	Pending
	Idle
	Prepare
	Sleep // the part of the poll phase that waits
	Poll
	Check
	Close
	Timers
)

// Kind says why a callback runs.
type Kind uint8

// The kinds from OnOpen on are methods of a connection's handler.
const (
	Tick Kind = iota
	Microtask
	AfterDrain
	Timeout
	Interval
	Immediate
	Hook
	Post
	WorkDone
	Watch
	NewHandler
	TLSStarted
	OnOpen
	OnData
	OnDrain
	OnEOF
	OnTimeout
	OnShutdown
	OnClose
	OnTakeOver
	OnBroken
	OnMemoryLimit
	OnEvict
)

// A Callback describes a call of the user's code. It holds none of the user's data.
type Callback struct {
	Kind Kind
	// PC is the function's entry, for runtime.FuncForPC. It is 0 for a handler's method.
	PC uintptr
	// Handler is the type whose method runs, or nil.
	Handler reflect.Type
	// Queued is when the callback was queued, or a timer's deadline, since Probe.Epoch.
	// It is Unqueued for one that runs as soon as its cause is seen.
	Queued time.Duration
}

// An Owner is the function or the handler whose work a callback does, named as in a Callback.
type Owner struct {
	PC      uintptr
	Handler reflect.Type
	// NewRequest says that a request begins with this owner. Any that follow without it take the request over.
	NewRequest bool
}

// Unqueued is the Callback.Queued of a callback that never stood in a queue.
const Unqueued time.Duration = -1
