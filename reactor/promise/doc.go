// Package promise gives a [reactor.Loop] typed promises that behave as JavaScript's do.
//
// A [Promise] is a value or an error that may come later. [Go] makes one from blocking work, and
// [New] from any callback. [Then], [Chain], [Promise.Catch] and [Promise.Finally] each return a new
// promise for what follows; [All], [AllSettled], [Race] and [Any] join several.
//
// # Tasks
//
// [Async] and [Await] are JavaScript's async and await: a task waits for promises, and reads top to bottom.
// [Sleep], [Timeout], [Dial] and the reads and writes of a [Stream] are there to be awaited, and
// [Handler] serves a connection with a task.
//
// # Order
//
// Callbacks are microtasks of the loop. They never run inside the call that attached them or that
// settled the promise, and those of one promise run in the order in which they were attached.
// Each step takes as many microtasks, or hops, as it does in JavaScript:
//
//	Then, Catch                  1, also when the outcome only passes through
//	Await                        1, also when the promise has already settled
//	Chain                        3 if the callback's promise has already settled
//	Finally                      3
//	All, AllSettled, Race, Any   1 after the input that decides
//
// # Errors
//
// A callback rejects its promise by returning an error. One that panics rejects it with a
// *[reactor.PanicError]. A rejected promise that still has nothing attached once the loop's ticks
// and microtasks have run out goes to the loop's error handler, wrapped in [ErrUnhandled].
//
// # Goroutines
//
// A promise belongs to its loop: use it, and the functions that settle it, on the loop's goroutine
// or while the loop is not running. From elsewhere, go through [reactor.Loop.Post].
// A pending promise does not keep the loop alive, though the work of [Go] does.
package promise
