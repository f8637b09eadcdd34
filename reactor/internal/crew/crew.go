// Package crew is what the loops of a group share: the agreement on when to end, and the dealing of clients.
package crew

import (
	"slices"
	"sync"
	"sync/atomic"
)

// A Loop is what a crew needs to know of each of its loops.
type Loop interface {
	// Nudge makes the loop call Stays again, even if it is asleep. Any goroutine may call it, and Turn.
	Nudge()
	Turns() *atomic.Uint64
	HasPosts() bool
}

// rounds is how many times every loop must say that it has no work before the crew ends.
const rounds = 17

// A crew is the loops of a group during one run. A loop that has nothing to do goes on turning
// while another has work, so that it can run that one's posts.
//
// When none has work, a post may still be on its way, and cause another. So every loop is asked
// again, for several rounds. The crew ends if none has found work by then.
type crew struct {
	members  []*Member
	shutDown func() bool

	mu         sync.Mutex
	pending    int // members that have work, or have yet to answer in this round
	idleRounds int
	ended      bool
}

// A Member is one loop's part in a crew. Its methods belong to that loop's goroutine.
type Member struct {
	crew    *crew
	loop    Loop
	working bool        // as last reported, which spares a busy loop the lock
	served  atomic.Bool // it is shutting down and has no client left, or its run is over

	// Guarded by crew.mu.
	pending  bool
	left     bool
	answerBy uint64 // the turn by which posts from before this round have had a chance to run
}

// New returns a Member for each of the loops. shutDown is called, perhaps often and on any loop, when one
// has finished its work in a shutdown. It reports whether the others are shutting down too.
func New(loops []Loop, shutDown func() bool) []*Member {
	c := &crew{shutDown: shutDown, pending: len(loops)}
	for _, l := range loops {
		c.members = append(c.members, &Member{crew: c, loop: l, pending: true})
	}
	return c.members
}

// Leave follows the end of the loop's run.
func (m *Member) Leave() {
	m.SetServed(true)
	m.crew.mu.Lock()
	defer m.crew.mu.Unlock()
	m.left = true
	m.answer()
}

// Stays reports whether the loop is to make another turn. working says whether it has a reason of its own.
func (m *Member) Stays(working, shuttingDown bool) bool {
	return working && m.working || m.report(working, shuttingDown)
}

func (m *Member) report(working, shuttingDown bool) (stays bool) {
	c := m.crew
	m.working = working
	if !working && shuttingDown {
		c.shutDown()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case working:
		c.idleRounds = 0
		m.ask()
	case !m.loop.HasPosts() || m.loop.Turns().Load() >= m.answerBy:
		m.answer()
	}
	return working || !c.ended
}

// ask makes the round wait for m's answer.
func (m *Member) ask() {
	if !m.pending && !m.left {
		m.pending, m.answerBy = true, m.loop.Turns().Load()+2
		m.crew.pending++
	}
}

// answer says that m has no work. The last answer of a round begins the next, or ends the crew.
func (m *Member) answer() {
	c := m.crew
	if !m.pending {
		return
	}
	m.pending = false
	c.pending--
	if c.pending > 0 || c.ended {
		return
	}
	c.idleRounds++
	c.ended = c.idleRounds >= rounds
	for _, other := range c.members {
		other.ask()
		other.loop.Nudge()
	}
}

// SetServed says, during a shutdown, whether the loop has finished with its clients.
func (m *Member) SetServed(served bool) {
	before := m.served.Swap(served)
	if served && !before {
		for _, other := range m.crew.members {
			other.loop.Nudge()
		}
	}
}

// OthersAreServing reports whether another loop is in the same shutdown, and still has clients.
// Those may need this loop's connections to upstreams.
func (m *Member) OthersAreServing() bool {
	return m.crew.shutDown() &&
		slices.ContainsFunc(m.crew.members, func(other *Member) bool { return other != m && !other.served.Load() })
}
