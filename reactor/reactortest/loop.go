package reactortest

import (
	"errors"
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/internal/seam"
)

// patience is how long, in virtual time, the end of a test waits for a callback or a job to return.
const patience = 24 * time.Hour

// processors is the same on every machine, since it decides how many TLS handshakes run at once.
const processors = 4

// New returns a real loop whose sockets are on the network of t. Call it inside
// [testing/synctest.Test], with the t that its function is given, and run the loop there or on another goroutine.
//
// Whatever reaches the loop's error handler fails the test, unless opts has a handler of its own.
// When the test ends, the loop is stopped and closed.
func New(t testing.TB, opts ...reactor.Option) *reactor.Loop {
	t.Helper()
	l, err := reactor.New(append([]reactor.Option{networkOf(t).newDriver(false).option(t)}, opts...)...)
	if err != nil {
		t.Fatalf("reactortest: %v", err)
	}
	return l
}

// Option makes each loop that is given it what [New] would return. It is for code that makes its own
// loops, such as package group. Put it first, so that an error handler of your own replaces the test's.
func Option(t testing.TB) reactor.Option {
	return func(l *reactor.Loop, s *seam.Settings) { networkOf(t).newDriver(true).option(t)(l, s) }
}

func (d *driver) option(t testing.TB) reactor.Option {
	return func(l *reactor.Loop, s *seam.Settings) {
		s.Driver, s.Processors, s.GuardInput = d, processors, true
		reactor.WithErrorHandler(func(err error) { d.fail(t, err) })(l, s)
		t.Cleanup(func() {
			if made := seam.Inside(l).Driver() != nil; made {
				d.tearDown(t, l)
			}
		})
	}
}

func (d *driver) fail(t testing.TB, err error) {
	if panicked, ok := errors.AsType[*reactor.PanicError](err); ok {
		t.Errorf("reactortest: the loop reported: %v\n%s", err, panicked.Stack)
	} else if !d.injected(err) {
		t.Errorf("reactortest: the loop reported: %v", err)
	}
}

func (d *driver) injected(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "accept" && errors.Is(err, syscall.EMFILE) && d.luck.AcceptErrors > 0
}

func (d *driver) tearDown(t testing.TB, l *reactor.Loop) {
	// The first look takes a moment, in which a loop that is running sees that t.Context is done.
	if running(l) {
		l.Stop()
		if !eventually(func() bool { return !running(l) }) {
			t.Errorf("reactortest: the test has ended, and the loop is stuck in a callback")
			return
		}
	}
	if err := l.Close(); err != nil {
		t.Errorf("reactortest: closing the loop: %v", err)
	}
	if open := d.openFiles(); open > 0 {
		t.Errorf("reactortest: the closed loop has left %d sockets open", open)
	}
	// Time stops when the test returns, so a job that sleeps has to finish now. One that
	// is blocked is left to a later cleanup, or for synctest to report.
	eventually(func() bool { return d.goroutines.Load() == 0 })
}

// running relies on a loop counting time, as busy or as idle, only while it runs.
func running(l *reactor.Loop) bool {
	before := l.Stats()
	time.Sleep(time.Microsecond)
	after := l.Stats()
	return after.Busy+after.Idle > before.Busy+before.Idle
}

func eventually(condition func() bool) bool {
	for pause := time.Microsecond; !condition(); pause *= 2 {
		if pause > patience {
			return false
		}
		time.Sleep(pause)
	}
	return true
}
