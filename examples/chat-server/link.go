package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"log/slog"
	"sync"
	"time"

	"github.com/evloop/evloop/reactor"
)

const (
	heartbeat  = time.Second            // a server publishes at least this often
	busTimeout = 3 * time.Second        // for a publish, and for a subscription to hear anything
	redial     = 250 * time.Millisecond // between attempts to subscribe

	linkDown = "the link to the other servers is down: until it is back, only members of this server hear you"
	linkBack = "the link to the other servers is back"
)

// A bus carries each message to all servers that are subscribed, its sender included.
// Its methods block, so they are called off the loop.
type bus interface {
	publish(ctx context.Context, message []byte) error
	// subscribe calls ready and then deliver for each message, until it fails or ctx ends.
	subscribe(ctx context.Context, ready func(), deliver func(message []byte)) error
}

type linkState int

const (
	connecting linkState = iota
	up                   // our own packets come back
	down
)

// A link shares a hub's rooms with other servers. Its state belongs to the loop, as the hub's does.
type link struct {
	hub     *hub
	bus     bus
	log     *slog.Logger
	id      string
	started time.Time
	state   linkState

	backlog    backlog
	cursor     uint64 // the next update to publish
	asks       map[string]uint64
	owesRoster bool
	owesPacket bool // even one with no updates
	publishing bool // one packet at a time keeps them in order, and lets the next one fill

	peers map[string]*peer
	// expected has the next update of every server ever heard, so that one that was long away repeats nothing.
	expected map[string]uint64

	stopListening context.CancelFunc
	listener      sync.WaitGroup
}

// newLink links h to the other servers on b, from when the loop runs until close.
func newLink(h *hub, b bus, log *slog.Logger) *link {
	ctx, cancel := context.WithCancel(context.Background())
	l := &link{
		hub: h, bus: b, log: log, id: rand.Text(), started: time.Now(), backlog: backlog{limit: maxBacklog}, cursor: 1,
		peers: map[string]*peer{}, expected: map[string]uint64{}, stopListening: cancel,
	}
	h.others = l
	h.loop.SetInterval(heartbeat, func() {
		l.checkPeers()
		l.speakUp()
	})
	l.listener.Go(func() { l.listen(ctx) })
	return l
}

func (l *link) shareLine(e *event, to *member) {
	u := update{Kind: e.Kind, Time: e.Time, Room: e.Room, Name: e.From, Text: e.Text}
	if to != nil {
		u.Member, u.Sender, u.Line = to.id, e.FromID, e.ID
	}
	l.share(u)
}

func (l *link) shareMember(m *member) { l.share(presenceOf(m)) }

func (l *link) share(u update) {
	l.backlog.add(u)
	l.flush()
}

func (l *link) find(id uint64) *member {
	for _, p := range l.peers {
		if m := p.members[id]; m != nil {
			return m
		}
	}
	return nil
}

func (l *link) congested() bool {
	return l.state == up && l.backlog.bytesFrom(l.cursor) > l.backlog.limit/2
}

func (l *link) unreachable() bool { return l.state == down }

// speakUp publishes a packet soon, whether or not there is news and the link is up.
func (l *link) speakUp() {
	l.owesPacket = true
	l.flush()
}

// flush publishes the next packet, if one is due.
func (l *link) flush() {
	due := l.owesPacket || l.state == up && l.cursor < l.backlog.end()
	if !due || l.publishing || l.hub.loop.ShuttingDown() {
		return
	}
	l.publishing = true
	p := l.nextPacket()
	reactor.Work(context.Background(), l.hub.loop,
		func(ctx context.Context) (struct{}, error) { return struct{}{}, l.publish(ctx, p) },
		func(_ struct{}, err error) {
			l.publishing = false
			if err != nil {
				l.cursor = min(l.cursor, p.First)
				l.lost(err)
			}
			l.flush()
		})
}

func (l *link) nextPacket() *packet {
	first := max(l.cursor, l.backlog.oldest())
	p := &packet{
		Server: l.id, Clock: time.Now().UnixMilli(), Asks: l.asks,
		Oldest: l.backlog.oldest(), First: first, Updates: l.backlog.read(first),
	}
	l.cursor, l.asks, l.owesPacket = first+uint64(len(p.Updates)), nil, false
	if l.owesRoster && l.cursor == l.backlog.end() {
		l.owesRoster = false
		p.Roster = make([]update, 0, len(l.hub.locals))
		for _, m := range l.hub.locals {
			p.Roster = append(p.Roster, presenceOf(m))
		}
	}
	return p
}

// publish runs off the loop.
func (l *link) publish(ctx context.Context, p *packet) error {
	ctx, cancel := context.WithTimeout(ctx, busTimeout)
	defer cancel()
	return l.bus.publish(ctx, marshal(p))
}

// listen runs off the loop, and keeps the subscription alive.
func (l *link) listen(ctx context.Context) {
	// Waiting for each callback keeps a busy bus from filling the loop's queue.
	onLoop := func(fn func()) {
		done := make(chan struct{})
		if l.hub.loop.Post(func() { defer close(done); fn() }) == nil {
			select {
			case <-done:
			case <-ctx.Done():
			}
		}
	}
	var complain sync.Once
	deliver := func(message []byte) {
		p := new(packet)
		if err := json.Unmarshal(message, p); err != nil || p.Server == "" {
			complain.Do(func() { l.log.Warn("ignoring messages on the channel that are not from a chat server") })
			return
		}
		onLoop(func() { l.receive(p) })
	}
	for ctx.Err() == nil {
		err := l.bus.subscribe(ctx, func() { onLoop(l.speakUp) }, deliver)
		onLoop(func() { l.lost(err) })
		select {
		case <-time.After(redial):
		case <-ctx.Done():
		}
	}
}

func (l *link) lost(cause error) {
	if l.state == down || l.hub.loop.ShuttingDown() {
		return
	}
	l.state = down
	l.log.Warn("the link to Redis is down; retrying", "cause", cause)
	l.hub.tellAll(noticef(linkDown))
}

func (l *link) found() {
	if l.state == up {
		return
	}
	if l.state == down {
		l.hub.tellAll(noticef(linkBack))
	}
	l.state = up
	l.log.Info("the link to Redis is up")
	l.flush()
}

// close publishes what is left, and says farewell. Call it once the loop has stopped: it blocks.
func (l *link) close() {
	l.stopListening()
	l.listener.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), busTimeout)
	defer cancel()
	for more := l.state != down; more; {
		p := l.nextPacket()
		p.Farewell = l.cursor == l.backlog.end()
		if err := l.publish(ctx, p); err != nil {
			l.log.Warn("the last lines may not have reached the other servers", "cause", err)
			return
		}
		more = !p.Farewell
	}
}
