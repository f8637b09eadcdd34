// Package inbox holds all that other goroutines leave for a loop: posts, and requests to stop or shut down.
//
// Each change announces itself by a bit in one word, so a turn with no news reads that word and nothing else.
// The loop may fall asleep only by changing the word from zero to asleep, and whoever sets the first bit after
// that wakes it. So no wake-up is lost, and only one sender pays for it.
package inbox

import (
	"sync"
	"sync/atomic"
	"time"
)

// The bits of Inbox.news.
const (
	posted uint32 = 1 << iota // there are posts, taken by the loop or not
	stopAsked
	shutdownAsked
	nudged // something else has changed, on which the loop's staying alive may depend
	asleep
)

// A Host is what an Inbox needs of its loop.
type Host struct {
	Wake  func() // ends the loop's sleep, from any goroutine
	Now   func() time.Duration
	Call  func(Task) // runs a user's post
	Ticks func()     // follows every post
}

// An Inbox belongs to one loop. Any goroutine may call its methods, except those that say they are the loop's.
type Inbox struct {
	Host  Host // set before any other use
	taken backlog

	// The padding keeps what follows out of the cache lines that the loop writes for every callback.
	_    cacheLine
	news atomic.Uint32

	mu         sync.Mutex    // guards the rest
	accepted   uint64        // how many posts users have made
	posts      posts         // that the loop has yet to take
	admits     Sender        // the least sender whose posts are accepted
	grace      time.Duration // the shortest that has been asked for
	running    bool
	closeAsked bool
	_          cacheLine
}

type cacheLine [64]byte

// announce sets a bit, and reports whether the caller must wake the loop.
func (in *Inbox) announce(bit uint32) (wake bool) {
	return in.news.Load()&bit == 0 && in.news.Or(bit) == asleep // a load costs far less than a change
}

// announceAndUnlock is for a change that was made under the lock. The lock is not held while waking.
func (in *Inbox) announceAndUnlock(bit uint32) {
	wake := in.announce(bit)
	in.mu.Unlock()
	if wake {
		in.Host.Wake()
	}
}

func (in *Inbox) raise(bit uint32) {
	wake := in.announce(bit)
	if wake {
		in.Host.Wake()
	}
}

// HasNews reports whether there are posts, or a request to stop or shut down.
func (in *Inbox) HasNews() bool { return in.news.Load()&(posted|stopAsked|shutdownAsked) != 0 }

// Nudge makes the loop ask again, before it sleeps any longer, whether it is still alive.
func (in *Inbox) Nudge() { in.raise(nudged) }

// ClearNudge is the loop's, and comes before it asks.
func (in *Inbox) ClearNudge() { in.news.And(^nudged) }

// FallAsleep is the loop's. It returns false if there is news or a nudge. Otherwise WakeUp must follow.
func (in *Inbox) FallAsleep() bool { return in.news.CompareAndSwap(0, asleep) }

// WakeUp is the loop's, and ends its sleep.
func (in *Inbox) WakeUp() { in.news.And(^asleep) }

// AskStop asks the loop to return from its run.
func (in *Inbox) AskStop() { in.raise(stopAsked) }

// StopAsked reports whether AskStop has been called since the last run ended.
func (in *Inbox) StopAsked() bool { return in.news.Load()&stopAsked != 0 }

// AskShutdown asks for a shutdown. Of several graces, the shortest counts.
func (in *Inbox) AskShutdown(grace time.Duration) {
	in.mu.Lock()
	if !in.ShutdownAsked() || grace < in.grace {
		in.grace = grace
	}
	in.announceAndUnlock(shutdownAsked)
}

// ShutdownAsked reports whether TakeShutdown has something to return.
func (in *Inbox) ShutdownAsked() bool { return in.news.Load()&shutdownAsked != 0 }

// TakeShutdown is the loop's, and removes the request.
func (in *Inbox) TakeShutdown() (grace time.Duration) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.news.And(^shutdownAsked)
	return in.grace
}

// Claim gives the right to run the loop to one caller at a time. The caller has it if both results are false.
func (in *Inbox) Claim() (closed, running bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	closed, running = in.admits > FromUser, in.running
	in.running = running || !closed
	return closed, running
}

// Release is the loop's. It ends a run, and reports whether ClaimClose was called during it.
func (in *Inbox) Release() (closeAsked bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.news.And(^stopAsked)
	if !in.ShutdownAsked() { // a shutdown that the run's context asked for ends with the run
		in.taken.shutdownAfter = 0
	}
	in.running = false
	return in.closeAsked
}

// ClaimClose reports whether the caller is the one to close the loop, and if so refuses users' posts
// from now on. If the loop is running, Release passes the request on.
func (in *Inbox) ClaimClose() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.closeAsked = true
	if in.running || in.admits > FromUser {
		return false
	}
	in.admits = FromHelper
	return true
}
