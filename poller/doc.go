// Package poller reports which file descriptors are ready, over epoll on Linux, kqueue on
// macOS, FreeBSD, NetBSD, OpenBSD and DragonFly, and a completion port on Windows.
//
// A descriptor is registered under a [Token], and [Poller.Wait] returns the tokens of those that
// are ready. A wait ends at a deadline that is finer than a millisecond, or when another goroutine
// calls [Poller.Wake]. The package knows no callback, timer or connection: package reactor adds those.
package poller
