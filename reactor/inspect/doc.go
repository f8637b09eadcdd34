// Package inspect shows what a running [reactor.Loop] is doing, and warns when a callback blocks it.
//
// Make an [Inspector] with [Listen], and pass its [Inspector.Option] to [reactor.New]. It then serves:
//
//	/            a live page, which can also replay the latest callbacks step by step
//	/metrics     Prometheus metrics for the loop, and for its HTTP servers and proxies
//	/trace.json  the latest callbacks in the Trace Event format, for Perfetto or Chrome
//
// An Inspector answers from its own goroutines, so it works while a loop is stuck. It cannot change a loop.
// It records times and the names of functions, never the data that they handle.
//
// Every Inspector includes a watchdog, which logs the loop's stack when a callback runs for too long.
// Use [Watchdog] if you want only that.
package inspect
