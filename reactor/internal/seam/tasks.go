package seam

// A Host is what tasks need of their loop beyond its exported methods. A task has a goroutine
// of its own, which runs only while the loop's goroutine waits for it.
type Host interface {
	// Tasks returns where the loop keeps its tasks. That holds nil until the first one starts.
	Tasks() *Tasks
	// Closed reports whether Loop.Close has begun.
	Closed() bool
	// Goroutine returns the number of the calling goroutine, or 0 if the loop has no use for it.
	Goroutine() uint64
	// Lend says which goroutine acts in the loop's stead from now on. 0 is the loop's own.
	Lend(goroutine uint64)
	// ExtendMicrotask reports whether a microtask that was queued now would run right after the
	// current one, with nobody watching. If so the caller runs it at once, and it has been counted.
	ExtendMicrotask() bool
}

// Tasks are the tasks of one loop.
type Tasks interface {
	// Interrupted reports whether a task's context has ended and the task has not been told yet.
	// The news is then on its way, as a post, and the loop must stay alive for it.
	Interrupted() bool
}
