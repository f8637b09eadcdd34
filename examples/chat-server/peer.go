package main

import (
	"cmp"
	"math"
	"time"
)

const (
	// peerTimeout is the silence after which another server's members count as gone.
	peerTimeout = 15 * time.Second
	// onTime is how long a line may take to get here before it counts as late.
	onTime = 100 * time.Millisecond

	linesLost = "some lines from another server may have been lost"
)

// A peer is another server.
type peer struct {
	members map[uint64]*member
	heard   time.Time
	// skew is our clock less the server's, in milliseconds, by its quickest packet.
	skew int64
	// stale means that updates were missed, so that members is out of date until a roster comes.
	stale bool
	asked bool // since the last heartbeat
	lossy bool // the members have been told of a loss since it became stale
}

// elsewhere is the client of a member of another server, which is that server's to serve.
type elsewhere struct{}

func (elsewhere) send(*event)               {}
func (elsewhere) echo(*event)               {}
func (elsewhere) askReceipt(e *event) int64 { return e.ID }
func (elsewhere) account() account          { return nil }
func (elsewhere) placed()                   {}
func (elsewhere) hangUp()                   {}

// receive acts on a packet from the bus.
func (l *link) receive(p *packet) {
	if p.Server == l.id {
		l.found()
		return
	}
	if from, asked := p.Asks[l.id]; asked {
		l.cursor, l.owesRoster = min(l.cursor, from), true
		l.speakUp()
	}
	sender := l.peers[p.Server]
	if sender == nil {
		sender = &peer{members: map[uint64]*member{}, stale: true, skew: math.MaxInt64}
		l.peers[p.Server] = sender
	}
	sender.heard = time.Now()

	next, known := l.expected[p.Server]
	if next < p.Oldest {
		next, sender.stale = p.Oldest, true
		if known {
			l.reportLoss(sender)
		}
	}
	missed := next < p.First
	if missed {
		sender.stale = true
	} else {
		next = l.apply(sender, p, next)
	}
	l.expected[p.Server] = next

	switch {
	case p.Farewell:
		if missed && known {
			l.reportLoss(sender)
		}
		l.forget(p.Server)
	case sender.stale && !sender.asked:
		sender.asked = true
		l.ask(p.Server, next)
	}
}

func (l *link) ask(server string, from uint64) {
	if l.asks == nil {
		l.asks = map[string]uint64{}
	}
	l.asks[server] = from
	l.speakUp()
}

func (l *link) reportLoss(from *peer) {
	if !from.lossy {
		from.lossy = true
		l.hub.tellAll(noticef(linesLost))
	}
}

// apply acts on the updates of p from number next on, and returns the number that follows them.
func (l *link) apply(sender *peer, p *packet, next uint64) uint64 {
	end := p.First + uint64(len(p.Updates))
	if next > end {
		return next
	}
	skew := time.Now().UnixMilli() - p.Clock
	sender.skew = min(sender.skew, skew)
	for _, u := range p.Updates[next-p.First:] {
		switch u.Kind {
		case here, gone:
			if !sender.stale {
				l.track(sender, u)
			}
		case got:
			if m := sender.members[u.Member]; m != nil && u.Server == l.id {
				m.confirm(u.Line)
			}
		default:
			late := time.Since(time.UnixMilli(u.Time+sender.skew)) > onTime
			if u.Time += skew; u.Time >= l.started.UnixMilli() {
				l.repeat(p.Server, u, late)
			}
		}
	}
	if p.Roster != nil && sender.stale {
		l.replaceMembers(sender, p.Roster)
		sender.stale, sender.asked, sender.lossy = false, false, false
	}
	return end
}

// repeat gives a line from another server to this one's members, under the rules for their own.
func (l *link) repeat(server string, u update, late bool) {
	h := l.hub
	from, err := parseName(u.Name)
	if err != nil {
		return
	}
	e := h.stamp(&event{Kind: u.Kind, Time: u.Time, From: from.shown, Text: printable(u.Text), late: late})
	switch u.Kind {
	case private:
		if to := h.locals[u.Member]; to != nil {
			e.To, e.FromID, e.ToID = to.name.shown, u.Sender, to.id
			receipt := update{Kind: got, Member: to.id, Line: u.Line, Server: server}
			to.post(e, to, func(arrived bool) {
				if arrived { // else that server tells the sender, when it hears that the member has gone
					l.share(receipt)
				}
			})
		}
	case said, acted:
		room, _ := parseName(u.Room) // no room has the name that comes with an error
		if r := cmp.Or(h.rooms[room.key], h.vacant[room.key]); r != nil {
			e.Room = r.name.shown
			h.remember(r, e)
			r.broadcast(e, nil)
		}
	}
}

// track follows a member of another server.
func (l *link) track(server *peer, u update) {
	m := server.members[u.Member]
	n, nameErr := parseName(u.Name)
	room, roomErr := parseName(u.Room)
	if u.Kind != here || nameErr != nil || roomErr != nil {
		if m != nil {
			l.hub.leave(m)
			delete(server.members, m.id)
		}
		return
	}
	if m == nil {
		m = &member{client: elsewhere{}, id: u.Member}
		server.members[m.id] = m
	}
	if holder := l.hub.names[n.key]; holder != nil && holder != m {
		l.settle(holder, u)
	}
	l.hub.place(m, n, u.Time, room)
}

// settle deals with a name that two servers gave out before they heard from each other.
// Every server comes to the same answer: it stays with whoever took it first.
func (l *link) settle(holder *member, claim update) {
	h := l.hub
	if cmp.Or(cmp.Compare(holder.since, claim.Time), cmp.Compare(holder.id, claim.Member)) < 0 {
		return
	}
	if h.locals[holder.id] != holder {
		h.release(holder)
		return
	}
	lost := holder.name
	h.update(holder, h.guestName(), holder.room.name)
	holder.send(noticef("a member of another server had the name %s first, so you are now %s", lost, holder.name))
}

func (l *link) replaceMembers(server *peer, roster []update) {
	listed := make(map[uint64]bool, len(roster))
	for _, u := range roster {
		listed[u.Member] = true
	}
	for id, m := range server.members {
		if !listed[id] {
			l.track(server, update{Kind: gone, Member: id})
		}
		l.hub.release(m) // so that a name can have passed from one member to another
	}
	for _, u := range roster {
		l.track(server, u)
	}
}

// checkPeers runs at each heartbeat.
func (l *link) checkPeers() {
	for id, p := range l.peers {
		p.asked = false // the question, or its answer, may have been lost too
		if time.Since(p.heard) > peerTimeout {
			l.forget(id)
		}
	}
}

func (l *link) forget(server string) {
	l.replaceMembers(l.peers[server], nil)
	delete(l.peers, server)
}
