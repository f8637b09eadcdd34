package signals

import (
	"os"
	"syscall"
	"time"

	"github.com/evloop/evloop/reactor"
)

// Notify runs fn on l, in a poll phase, each time the process receives sig. If the signal arrives
// again before fn has begun, fn is called at most once more.
//
// It lasts until stop is called or the loop is closed. After that fn does not run, even for a signal
// that has arrived, and sig does what it did before. Call Notify and stop on the loop's goroutine.
func Notify(l *reactor.Loop, sig os.Signal, fn func()) (stop func()) {
	if sig == nil || fn == nil {
		panic("signals: Notify needs a signal and a function")
	}
	s := subscribe(1, sig)
	onClose := l.OnClose(s.stop)
	ran := make(chan struct{}, 1)
	deliver := func() {
		ran <- struct{}{}
		if !s.isStopped() {
			fn()
		}
	}
	go func() {
		defer s.stop()
		// One post at a time, so that a flood of signals cannot fill the loop's queue.
		for s.next() && l.Post(deliver) == nil {
			<-ran
		}
	}()
	return func() {
		onClose.Stop()
		s.stop()
	}
}

// A Server is what [Shutdown] ends: a [reactor.Loop], or a group of them.
type Server interface {
	// Shutdown is called from another goroutine, and a second time to shorten the grace.
	Shutdown(grace time.Duration)
}

// Shutdown makes the first SIGINT or SIGTERM shut server down with the given grace, and the second
// end that grace at once. A third kills the process, even if a callback has the loop stuck.
//
// Calling stop restores what the two signals did before. Any goroutine may call Shutdown or stop.
func Shutdown(server Server, grace time.Duration) (stop func()) {
	s := subscribe(2, os.Interrupt, syscall.SIGTERM)
	go func() {
		if !s.next() {
			return
		}
		server.Shutdown(grace)
		if s.next() {
			s.stop()
			server.Shutdown(0)
		}
	}()
	return s.stop
}
