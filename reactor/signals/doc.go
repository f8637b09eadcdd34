// Package signals delivers operating-system signals to a loop.
//
// [Shutdown] gives a server the usual meaning of SIGINT and SIGTERM in one call, and [Notify] runs
// a callback on the loop for any other signal, such as SIGHUP. Both are built on [os/signal], so they
// leave the program's other subscriptions alone, and neither keeps a loop alive.
// The exception is a signal that the program had passed to [os/signal.Ignore]: when the last subscription
// of this package stops, that call is made again, and ends any other that was made in between.
//
// On Windows, Ctrl-C and Ctrl-Break arrive as SIGINT, and the closing of the console, a log-off or
// the system's shutdown as SIGTERM. No other signal ever arrives there.
package signals
