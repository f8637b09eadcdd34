// Package signals delivers operating-system signals to a loop.
//
// [Shutdown] gives a server the usual meaning of SIGINT and SIGTERM in one call, and [Notify] runs
// a callback on the loop for any other signal, such as SIGHUP. Both are built on [os/signal], so they
// leave the program's other subscriptions alone, and neither keeps a loop alive.
//
// If the program had passed a signal to [os/signal.Ignore], this package ignores it again when its last
// subscription to that signal stops. That also ends any subscription made through os/signal in the meantime.
//
// On Windows, Ctrl-C and Ctrl-Break arrive as SIGINT, and the closing of the console, a log-off or
// the system's shutdown as SIGTERM. No other signal ever arrives there.
package signals
