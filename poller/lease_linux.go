package poller

import (
	"runtime"
	"runtime/metrics"
	"time"
)

const (
	// leaseTerm is how often a lease is reviewed, and leaseLimit how long a term lasts if no event comes.
	leaseTerm  = 4 * time.Millisecond
	leaseLimit = 6 * time.Millisecond

	// Traffic is steady when steadyWaits waits end within steadyWindow, and stays so while
	// each term has leastWaits. With fewer, the review costs more than the lease saves.
	steadyWaits  = 16
	steadyWindow = 12 * time.Millisecond
	leastWaits   = 3

	// A lease is a failure if it was in another goroutine's way, or ended before leastTerms, as it does
	// when the traffic itself was waiting for a goroutine. Each failure makes the pause before the next
	// lease four times as long, unless the last pause was over calmAfter ago.
	leastTerms    = 4
	shortestPause = 8 * time.Millisecond
	longestPause  = 4 * time.Second
	calmAfter     = time.Second
)

// Parking on Go's poller takes four polls for each wake-up. So while traffic is steady and no other
// goroutine wants the processor, the poller takes a lease on it: it sleeps in epoll_wait without
// telling the runtime, which takes one poll. This type decides when that is right.
type lease struct {
	held     bool
	inTheWay bool // of another goroutine, so it must end
	terms    int

	since    time.Time // when the term began or, without a lease, the window
	waits    int       // that events have ended since then
	expected int       // how many waits the term should take, going by the last

	goroutines int  // how many the program had at the last wait
	alone      bool // no other processor is free, so nothing else runs unless we yield

	pause       time.Duration
	pausedUntil time.Time

	scheduler [3]metrics.Sample
}

// steady counts a wait without a lease, and reports whether it is time to take one.
func (l *lease) steady() bool {
	l.waits++
	if l.waits < steadyWaits {
		return false
	}
	now := time.Now()
	if now.Sub(l.since) <= steadyWindow && now.After(l.pausedUntil) {
		return true
	}
	l.since, l.waits = now, 0
	return false
}

// begin counts the window as a term that is over, so that a review comes before the first sleep.
func (l *lease) begin() {
	l.held, l.inTheWay, l.terms = true, false, 0
	l.since, l.expected = time.Now().Add(-steadyWindow), 0
	l.goroutines, l.alone = runtime.NumGoroutine(), true
}

func (l *lease) termIsOver() bool { return time.Since(l.since) >= leaseTerm }

func (l *lease) limit() time.Time { return l.since.Add(leaseLimit) }

// renew begins a term, unless a goroutine is waiting for a processor.
func (l *lease) renew() bool {
	s := &l.scheduler
	s[0].Name = "/sched/gomaxprocs:threads"
	s[1].Name = "/sched/goroutines/running:goroutines"
	s[2].Name = "/sched/goroutines/runnable:goroutines"
	metrics.Read(s[:])
	processors, wanted := s[0].Value.Uint64(), s[1].Value.Uint64()+s[2].Value.Uint64()
	l.inTheWay = wanted > processors
	if l.inTheWay {
		return false
	}
	if l.alone && wanted < processors {
		runtime.Gosched() // starts a thread, which takes over the watch on Go's sockets and timers
	}
	now := time.Now()
	l.expected = int(time.Duration(l.waits) * leaseTerm / now.Sub(l.since))
	l.since, l.waits = now, 0
	l.terms++
	l.alone = wanted == processors
	return true
}

func (l *lease) end() {
	now := time.Now()
	l.held, l.since, l.waits = false, now, 0
	if now.Sub(l.pausedUntil) > calmAfter {
		l.pause = 0
	}
	if l.inTheWay || l.terms < leastTerms {
		l.pause = min(max(4*l.pause, shortestPause), longestPause)
	} else {
		l.pause = 0
	}
	l.pausedUntil = now.Add(l.pause)
}
