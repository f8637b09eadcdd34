package signals

import (
	"os"
	"os/signal"
	"sync"
	"syscall"
)

type subscription struct {
	arrived chan os.Signal
	stopped chan struct{}
	stop    func()
}

// ignored counts our subscriptions to each signal that the program was ignoring before the first of them.
var ignored = struct {
	sync.Mutex
	subscriptions map[os.Signal]int
}{subscriptions: map[os.Signal]int{}}

// ignoredByParent has the two signals that a parent, such as nohup, can have a Go program ignore.
// The runtime goes back to ignoring those by itself, once nobody at all subscribes.
var ignoredByParent = map[os.Signal]bool{
	syscall.SIGHUP: signal.Ignored(syscall.SIGHUP),
	syscall.SIGINT: signal.Ignored(syscall.SIGINT),
}

func subscribe(backlog int, sigs ...os.Signal) *subscription {
	s := &subscription{arrived: make(chan os.Signal, backlog), stopped: make(chan struct{})}
	ignored.Lock()
	defer ignored.Unlock()
	var wereIgnored []os.Signal
	for _, sig := range sigs {
		if ignored.subscriptions[sig] > 0 || signal.Ignored(sig) && !ignoredByParent[sig] {
			ignored.subscriptions[sig]++
			wereIgnored = append(wereIgnored, sig)
		}
	}
	s.stop = sync.OnceFunc(func() {
		ignoreAgain(wereIgnored) // first, so that there is no moment in which the signal would kill
		signal.Stop(s.arrived)
		close(s.stopped)
	})
	signal.Notify(s.arrived, sigs...)
	return s
}

func ignoreAgain(sigs []os.Signal) {
	ignored.Lock()
	defer ignored.Unlock()
	for _, sig := range sigs {
		ignored.subscriptions[sig]--
		if ignored.subscriptions[sig] == 0 {
			signal.Ignore(sig)
		}
	}
}

// next waits for a signal, and returns false once there will be no more.
func (s *subscription) next() bool {
	select {
	case <-s.arrived:
	case <-s.stopped:
	}
	return !s.isStopped()
}

func (s *subscription) isStopped() bool {
	select {
	case <-s.stopped:
		return true
	default:
		return false
	}
}
