package reactor

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/evloop/evloop/reactor/internal/seam"
)

// A crew is the loops of a group during one run. A loop that has nothing to do goes on turning while another has,
// so that it is there for their posts.
//
// When none has work, a post may still be on its way, and cause another. So every loop is asked again, settleRounds
// times over. The crew ends if none has found work by then.
type crew struct {
	members []*member

	mu      sync.Mutex
	pending int // members that have work, or have yet to answer this round
	rounds  int
	ended   bool
}

type member struct {
	crew     *crew
	loop     *Loop
	shutDown func() bool
	working  bool        // the loop's own, to spare it the lock
	served   atomic.Bool // it is shutting down and has no client left, or its run is over

	// Guarded by crew.mu.
	pending bool
	left    bool
	lastRun uint64 // the turn by which posts from before this round have had a share
}

// EndTogether implements seam.Insides.
func (l *insides) EndTogether(others []seam.Loop, shutDown func() bool) {
	c := &crew{pending: 1 + len(others)}
	for _, each := range append(slices.Clip(others), (*Loop)(l)) {
		m := &member{crew: c, loop: each.(*Loop), shutDown: shutDown, pending: true}
		m.loop.member, c.members = m, append(c.members, m)
	}
}

// Leave implements seam.Insides.
func (l *insides) Leave() {
	m := l.member
	l.member = nil
	m.setServed(true)
	m.crew.mu.Lock()
	defer m.crew.mu.Unlock()
	m.left = true
	m.answer()
}

// stays reports whether the loop is to make another turn. working says whether it has a reason of its own.
func (m *member) stays(working bool) bool {
	if m.loop.shutdown.active {
		m.setServed(m.loop.clientsServed())
	}
	if working && m.working {
		return true
	}
	m.working = working
	c, l := m.crew, m.loop
	if !working && l.shutdown.active {
		m.shutDown()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case working:
		c.rounds = 0
		m.ask()
	case !l.postsWaiting() || l.stats.iterations.Load() >= m.lastRun:
		m.answer()
	}
	return working || !c.ended
}

func (m *member) ask() {
	if !m.pending && !m.left {
		m.pending, m.lastRun = true, m.loop.stats.iterations.Load()+2
		m.crew.pending++
	}
}

func (m *member) answer() {
	c := m.crew
	if !m.pending {
		return
	}
	m.pending = false
	if c.pending--; c.pending > 0 || c.ended {
		return
	}
	c.rounds++
	c.ended = c.rounds > settleRounds
	for _, other := range c.members {
		other.ask()
		other.loop.wake()
	}
}

func (m *member) setServed(served bool) {
	if m.served.Swap(served) != served && served {
		for _, other := range m.crew.members {
			other.loop.wake()
		}
	}
}

// othersAreServing reports whether another loop is in the same shutdown, with clients that may need this one's
// last connections.
func (m *member) othersAreServing() bool {
	return m.shutDown() &&
		slices.ContainsFunc(m.crew.members, func(other *member) bool { return other != m && !other.served.Load() })
}
