//go:build unix

package signals_test

import (
	"os"
	"os/signal"
	"runtime/pprof"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/signals"
)

// raise returns once every subscriber has been offered sig.
func raise(t *testing.T, sig syscall.Signal) {
	seen := make(chan os.Signal, 1)
	signal.Notify(seen, sig)
	defer signal.Stop(seen)
	require.NoError(t, syscall.Kill(os.Getpid(), sig))
	<-seen
}

func requireNoGoroutineLeft(t *testing.T) {
	require.Eventually(t, func() bool {
		var stacks strings.Builder
		return pprof.Lookup("goroutine").WriteTo(&stacks, 1) == nil && !strings.Contains(stacks.String(), "/signals.go")
	}, patience, time.Millisecond)
}

func TestEachSignalRunsOnTheLoopEvenAfterAPanic(t *testing.T) {
	var reported []error
	l := newLoop(t, reactor.WithErrorHandler(func(err error) { reported = append(reported, err) }))
	calls := 0
	signals.Notify(l, syscall.SIGUSR1, func() {
		if calls++; calls == 3 {
			l.NextTick(l.Stop) // panics off the loop
			return
		}
		raise(t, syscall.SIGUSR1)
		panic("in the callback")
	})
	raise(t, syscall.SIGUSR1)
	run(t, l)
	assert.Equal(t, 3, calls)
	assert.Len(t, reported, 2)
}

func TestFloodMergesAndHidesNoOtherSignal(t *testing.T) {
	l := newLoop(t)
	calls := 0
	signals.Notify(l, syscall.SIGUSR1, func() { calls++ })
	signals.Notify(l, syscall.SIGUSR2, l.Stop)
	for range 100 {
		raise(t, syscall.SIGUSR1)
	}
	raise(t, syscall.SIGUSR2)
	run(t, l)
	assert.LessOrEqual(t, calls, 2)
}

func TestStopDropsWhatHasArrivedAndSparesOtherSubscribers(t *testing.T) {
	l := newLoop(t)
	stop := signals.Notify(l, syscall.SIGUSR1, func() { t.Error("ran after stop") })
	raise(t, syscall.SIGUSR1)
	require.Eventually(t, waitsForTheLoop, patience, time.Millisecond)
	signals.Notify(l, syscall.SIGUSR1, l.Stop)
	stop()
	stop()
	raise(t, syscall.SIGUSR1)
	run(t, l)
}

// waitsForTheLoop reports whether a subscription has posted a signal that has not run.
func waitsForTheLoop() bool {
	var stacks strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&stacks, 2)
	return strings.Contains(stacks.String(), "[chan receive]:\ngithub.com/evloop/evloop/reactor/signals.Notify")
}

func TestSubscriptionsKeepNothingAliveAndEndCleanly(t *testing.T) {
	l := newLoop(t)
	signals.Notify(l, syscall.SIGUSR1, func() {})
	stop := signals.Shutdown(l, time.Second)
	alive, err := l.RunNoWait()
	require.NoError(t, err)
	assert.False(t, alive)

	stop()
	require.NoError(t, l.Close())
	requireNoGoroutineLeft(t)
}

func TestIgnoredSignalIsIgnoredAgainAfterTheLastStop(t *testing.T) {
	if !inOwnProcess(t) {
		return
	}
	signal.Ignore(syscall.SIGTERM)
	l := newLoop(t)
	stopShutdown := signals.Shutdown(make(graces, 2), time.Hour)
	stop := signals.Notify(l, syscall.SIGTERM, l.Stop)
	stopShutdown()
	require.NoError(t, syscall.Kill(os.Getpid(), syscall.SIGTERM))
	run(t, l)

	stop()
	assert.True(t, signal.Ignored(syscall.SIGTERM))
	assert.False(t, signal.Ignored(syscall.SIGINT), "it was not ignored before")
}

func TestUnderNohupStopSparesOtherSubscribersAndThenHangUpIsIgnored(t *testing.T) {
	if !inOwnProcess(t, "sh", "-c", `trap '' HUP; exec "$@"`, "sh") {
		return
	}
	stop := signals.Notify(newLoop(t), syscall.SIGHUP, func() {})
	other := make(chan os.Signal, 1)
	signal.Notify(other, syscall.SIGHUP)
	stop()
	require.NoError(t, syscall.Kill(os.Getpid(), syscall.SIGHUP))
	<-other

	signal.Stop(other)
	require.NoError(t, syscall.Kill(os.Getpid(), syscall.SIGHUP))
	raise(t, syscall.SIGUSR1) // which the process lives to see
}

// inOwnProcess reports whether this is a process that runs the calling test alone.
// If not, it runs one through the given command, and fails if that does.
func inOwnProcess(t *testing.T, command ...string) bool {
	if os.Getenv(inChild) != "" {
		return true
	}
	output, err := child(t, command...).CombinedOutput()
	require.NoError(t, err, "%s", output)
	return false
}

func TestNilSignalIsRefused(t *testing.T) {
	assert.Panics(t, func() { signals.Notify(newLoop(t), nil, func() {}) })
}

func TestSecondSignalEndsTheGrace(t *testing.T) {
	for _, sigs := range [][2]syscall.Signal{{syscall.SIGINT, syscall.SIGINT}, {syscall.SIGTERM, syscall.SIGINT}} {
		asked := make(graces)
		signals.Shutdown(asked, time.Hour)
		raise(t, sigs[0])
		raise(t, sigs[1])
		assert.Equal(t, time.Hour, <-asked)
		assert.Zero(t, <-asked)
	}
}

func TestThirdSignalKillsTheProcess(t *testing.T) {
	if os.Getenv(inChild) != "" {
		asked := make(graces)
		signals.Shutdown(asked, time.Hour)
		for {
			require.NoError(t, syscall.Kill(os.Getpid(), syscall.SIGTERM))
			<-asked
		}
	}
	assert.EqualError(t, child(t).Run(), "signal: terminated")
}
