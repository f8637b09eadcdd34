package client

import (
	"container/list"
	"slices"
	"time"
)

// justNow is less than any server keeps an idle connection.
const justNow = time.Millisecond

// A pool has the connections of one kind to one origin, and the trips that wait for them.
//
// A trip that finds no room dials. If the new connection may turn out to be shared, further trips wait for it
// instead of dialing too.
type pool struct {
	origin   *Origin
	mayShare bool // its connections may speak HTTP/2

	members list.List // of *member: all that are dialing, or may take another trip some time
	roomy   []*member // those that may have room now; the last is the first to be tried
	coming  int       // the members that do not know yet how many trips they can carry
	perLink int       // how many the latest could carry; 0 while that is unknown

	waiting list.List // of *Trip, oldest first
	serving bool      // serveWaiting has been scheduled
	carried int       // the trips that have a stream, also on connections that have left the pool
	replies uint64    // how many trips have been answered
}

func (p *pool) init(o *Origin, mayShare bool) {
	p.origin, p.mayShare = o, mayShare
	if !mayShare {
		p.perLink = 1
	}
}

func (p *pool) unused() bool { return p.carried == 0 && p.members.Len() == 0 && p.waiting.Len() == 0 }

// spare returns how many more connections the pool may open.
func (p *pool) spare() int { return p.origin.client.cfg.MaxConns - p.members.Len() }

// send puts t on a connection, or in the queue for one.
func (p *pool) send(t *Trip) error {
	if p.waiting.Len() == 0 {
		if m := p.findRoom(t); m != nil {
			m.carry(t)
			return nil
		}
		if p.needsDial(1) {
			p.dial(t)
			return nil
		}
	}
	if p.waiting.Len()-p.spare() >= p.origin.client.cfg.MaxWaiting {
		return ErrBusy
	}
	p.enqueue(t)
	p.serveSoon()
	return nil
}

// findRoom returns a member that can carry t now, or nil. It prefers the one that was used last, which is the
// likeliest to be alive, and so lets connections that are not needed grow idle.
func (p *pool) findRoom(t *Trip) *member {
	for len(p.roomy) > 0 {
		m := p.roomy[len(p.roomy)-1]
		if m.link.Room() > 0 && m.isAlive(t) {
			return m
		}
		p.unlist(m)
	}
	return nil
}

func (p *pool) unlist(m *member) {
	if !m.listed {
		return
	}
	m.listed = false
	last := len(p.roomy) - 1
	if p.roomy[last] != m {
		i := slices.Index(p.roomy, m)
		copy(p.roomy[i:], p.roomy[i+1:])
	}
	p.roomy[last] = nil
	p.roomy = p.roomy[:last]
}

// needsDial reports whether n trips that have found no room call for another connection.
func (p *pool) needsDial(n int) bool {
	switch {
	case n == 0 || p.spare() <= 0:
		return false
	case p.coming == 0 || p.origin.closed:
		return true
	}
	// Each connection that is coming has one trip already.
	return p.perLink > 0 && int64(n) > int64(p.coming)*int64(p.perLink-1)
}

func (p *pool) enqueue(t *Trip) {
	c := p.origin.client
	t.place = p.waiting.PushBack(t)
	t.timer = c.loop.SetTimeout(c.cfg.Timeout, func() {
		t.leaveQueue()
		t.To.OnFailure(ErrBusy, Unsent)
	})
}

// nextWaiting takes the oldest trip out of the queue, which must not be empty.
func (p *pool) nextWaiting() *Trip {
	t := p.waiting.Front().Value.(*Trip)
	t.leaveQueue()
	return t
}

// serveSoon follows a change that may help a waiting trip. The change can come from deep inside a wire, which is
// no place to open a stream.
func (p *pool) serveSoon() {
	if p.waiting.Len() > 0 && !p.serving {
		p.serving = true
		p.origin.client.loop.NextTick(p.serveWaiting)
	}
}

func (p *pool) serveWaiting() {
	p.serving = false
	for p.waiting.Len() > 0 {
		switch m := p.findRoom(p.waiting.Front().Value.(*Trip)); {
		case m != nil:
			m.carry(p.nextWaiting())
		case p.needsDial(p.waiting.Len()):
			p.dial(p.nextWaiting())
		default:
			return
		}
	}
	p.origin.client.trimIdle()
	p.origin.forgetSoon()
}

func (p *pool) retireAll() {
	for e := p.members.Front(); e != nil; {
		m := e.Value.(*member)
		e = e.Next()
		if m.link != nil {
			m.link.Retire()
		}
	}
}

// An idleList links the idle connections to all origins, the oldest first.
type idleList struct {
	first, last *member
	len         int
}

func (l *idleList) push(m *member) {
	if l.last == nil {
		l.first = m
	} else {
		l.last.newer = m
	}
	m.older, m.idle, l.last = l.last, true, m
	l.len++
}

func (l *idleList) remove(m *member) {
	if !m.idle {
		return
	}
	if m.older == nil {
		l.first = m.newer
	} else {
		m.older.newer = m.newer
	}
	if m.newer == nil {
		l.last = m.older
	} else {
		m.newer.older = m.older
	}
	m.older, m.newer, m.idle = nil, nil, false
	l.len--
}

// trimIdle closes the oldest idle connections, past MaxIdle.
func (c *Client) trimIdle() {
	for c.idle.len > c.cfg.MaxIdle {
		oldest := c.idle.first
		c.idle.remove(oldest)
		oldest.link.Retire()
	}
}
