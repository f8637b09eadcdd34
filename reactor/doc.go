// Package reactor is an event loop for network servers: one goroutine sleeps in epoll, kqueue or a completion
// port until a socket is ready or a timer is due, and then runs callbacks in the order that Node.js does.
//
// Make a [Loop] with [New], give it something to do, such as [Loop.Listen], [Loop.Dial] or
// [Loop.SetTimeout], and call [Loop.Run]. A connection's events go to its [Handler].
//
// # Order
//
// Timers that are due run once at the start, and then each turn has these phases:
//
//	pending   I/O callbacks that were put off, such as OnDrain
//	idle      Loop.OnIdle
//	prepare   Loop.OnPrepare
//	poll      sleep; then sockets, Loop.Watch, Loop.Post and the results of Work
//	check     Loop.SetImmediate
//	close     OnClose
//	timers    Loop.SetTimeout, Loop.SetInterval, Loop.SetTicker, OnTimeout
//
// After every callback come all ticks ([Loop.NextTick]), then all microtasks ([Loop.QueueMicrotask]),
// until there are none of either. Every other queue runs only what it held when its phase began.
// A callback never runs inside the call that caused it.
//
// # Goroutines
//
// Callbacks run one at a time, so they share state without locks, and must not block: give blocking calls to [Work].
// Other goroutines may call [Loop.Post], [Loop.Hold], [Loop.HoldShutdown], [Loop.Stop], [Loop.Shutdown], [Loop.Stats]
// and [Loop.Logger], and nothing else while the loop runs. [WithGoroutineCheck] finds mistakes.
//
// # Safety by default
//
// A handler that only calls [Conn.Write] already has bounded memory, because a connection whose
// peer does not read stops being read itself. It serves clients that half-close. A shutdown delivers
// its output, and a peer whose stream is cut short sees a reset. A panic in it costs one connection.
// [ConnConfig] has the limits of one connection, and [WithMemoryLimit] that of all together, 512 MiB by default.
package reactor
