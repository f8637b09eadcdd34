package client

import (
	"container/list"
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/h1"
	"github.com/evloop/evloop/reactor/http1/internal/stream"
	"github.com/evloop/evloop/reactor/internal/seam"
)

// A member is one connection of a pool. It is the connection's handler until that is open, and then its link's
// [stream.Pool].
type member struct {
	reactor.BaseHandler
	pool  *pool
	place *list.Element // in pool.members; nil once it has left
	conn  *reactor.Conn
	first *Trip       // the trip that it is dialing for
	link  stream.Link // nil until it is open

	expiry    *reactor.Timer
	idleSince time.Duration
	older     *member // in the client's idle list
	newer     *member
	trips     int // how many it carries now

	shared   bool // it speaks HTTP/2
	settled  bool // it is not counted in pool.coming
	answered bool // the server has replied on it
	listed   bool // it is in pool.roomy
	idle     bool
}

// dial makes a connection for t. The pool must have one to spare.
func (p *pool) dial(t *Trip) {
	o, c := p.origin, p.origin.client
	cfg := c.cfg.Dial
	switch {
	case !o.at.Secure:
		cfg.TLS = nil
	case p.mayShare:
		cfg.TLS = c.offerBoth
	default:
		cfg.TLS = c.offerHTTP1
	}
	m := &member{pool: p, first: t}
	m.place, t.member = p.members.PushBack(m), m
	p.coming++
	m.conn = c.loop.Dial(o.at.Network, o.at.Addr, m, &cfg)
}

// abandonDial follows the loss of the trip that m is dialing for. Another that was counting on m takes its place.
func (m *member) abandonDial() {
	p := m.pool
	if p.perLink != 1 && p.waiting.Len() > 0 {
		m.first = p.nextWaiting()
		m.first.member = m
		return
	}
	m.first = nil
	m.conn.Abort(nil)
	m.leave()
}

// OnOpen picks the wire.
func (m *member) OnOpen(conn *reactor.Conn) {
	p, c, t := m.pool, m.pool.origin.client, m.first
	m.first = nil
	tls, _ := conn.TLSState()
	m.shared = p.mayShare && (p.origin.at.H2C || tls.NegotiatedProtocol == "h2")
	if m.shared {
		m.link = c.h2.NewLink(conn, m)
	} else {
		m.link = h1.NewLink(conn, &c.wires, m)
		m.settle(1)
	}
	if c.cfg.MaxLifetime != stream.Never {
		m.expiry = c.loop.SetTimeout(c.cfg.MaxLifetime, m.link.Retire)
		m.expiry.Unref()
	}
	m.carry(t)
	if p.origin.closed {
		m.link.Retire()
	}
}

// OnClose says that the dial has failed.
func (m *member) OnClose(_ *reactor.Conn, err error) {
	t := m.first
	if t == nil {
		return
	}
	m.first, t.member = nil, nil
	m.leave()
	p := m.pool
	// Trips that were counting on this connection fail with it. Otherwise each in turn would wait for a dial.
	dependants := p.waiting.Len()
	switch {
	case p.members.Len() > p.coming: // Another connection is open, and will have room in time.
		dependants = 0
	case p.perLink > 0:
		dependants = min(dependants, p.perLink-1)
	}
	t.To.OnFailure(err, Unsent)
	for ; dependants > 0 && p.waiting.Len() > 0; dependants-- {
		p.nextWaiting().To.OnFailure(err, Unsent)
	}
}

// settle notes how many trips m can carry at once.
func (m *member) settle(capacity int) {
	p := m.pool
	m.settled, p.perLink = true, capacity
	p.coming--
	p.serveSoon()
}

// isAlive takes a last look at an idle connection, which the server may have closed since the loop last polled.
// That is not worth a system call if the connection was in use just now, and t could be sent again. An HTTP/2
// server says what it has left unprocessed when it closes, so there any trip can.
func (m *member) isAlive(t *Trip) bool {
	if !m.idle || (t.idempotent || m.shared) && m.pool.origin.client.now()-m.idleSince < justNow {
		return true
	}
	if seam.AbortUnlessQuiet(m.conn) {
		return true
	}
	m.leave()
	return false
}

// carry starts t on m, which has room.
func (m *member) carry(t *Trip) {
	m.pool.origin.client.idle.remove(m)
	m.trips++
	m.pool.carried++
	if !m.shared {
		m.pool.unlist(m)
	}
	t.begin(m)
}

// drop follows the end of a trip's stream.
func (m *member) drop() {
	m.trips--
	m.pool.carried--
	if m.place == nil {
		m.pool.origin.forgetSoon()
	}
}

// OnRoom implements [stream.Pool].
func (m *member) OnRoom(link stream.Link, idle bool) {
	p, c := m.pool, m.pool.origin.client
	if m.place == nil {
		return
	}
	// A link whose first trip was cancelled has room for one again, even before it knows the server's limit.
	if !m.settled && (m.trips > 0 || m.answered || link.Room() != 1) {
		m.settle(max(m.trips+link.Room(), 1))
	}
	if !m.listed {
		m.listed, p.roomy = true, append(p.roomy, m)
	}
	if idle && !m.idle {
		m.idleSince = c.now()
		c.idle.push(m)
	}
	if p.waiting.Len() > 0 {
		p.serveSoon()
	} else {
		c.trimIdle()
	}
}

// OnGone implements [stream.Pool].
func (m *member) OnGone(stream.Link) { m.leave() }

// leave gives up m's place in the pool.
func (m *member) leave() {
	p := m.pool
	if m.place == nil {
		return
	}
	p.members.Remove(m.place)
	m.place = nil
	p.unlist(m)
	p.origin.client.idle.remove(m)
	if !m.settled {
		p.coming--
	}
	if m.expiry != nil {
		m.expiry.Stop()
	}
	p.serveSoon()
	p.origin.forgetSoon()
}
