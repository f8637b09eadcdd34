package main

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/evloop/evloop/reactor"
)

type limits struct {
	members int // on this server
	rooms   int
	rate    int // lines a second from each member; 0 is no limit
	recent  int // bytes that all rooms' recent lines may take; 0 is no limit
	sockets int // clients that the descriptors allow; 0 is no limit
}

// A hub is the whole chat. Only the loop's goroutine touches it, so it has no lock,
// and everyone sees what happens in the same order.
type hub struct {
	loop   *reactor.Loop
	limits limits

	locals map[uint64]*member // of this server, by id
	names  map[string]*member // of all servers, by name.key
	rooms  map[string]*room   // by name.key
	vacant map[string]*room   // rooms that emptied a moment ago

	recentSize int // bytes that all rooms' recent lines take
	lastEvent  int64
	listed     []listing
	listedAt   time.Time

	// changed is called when a room's members, or their names, have changed.
	changed func(*room)
	others  others
}

// others is what a hub needs of the servers with which it shares its rooms.
type others interface {
	// shareLine passes on what a local member said; to is nil unless that was private.
	shareLine(e *event, to *member)
	// shareMember passes on a local member's name and room, or that it has left.
	shareMember(m *member)
	// find returns the member of another server that has this id, or nil.
	find(id uint64) *member
	// congested reports whether those who talk the most should wait.
	congested() bool
	// unreachable reports whether what is said now stays on this server for the time being.
	unreachable() bool
}

// alone is the others of a server without -redis.
type alone struct{}

func (alone) shareLine(*event, *member) {}
func (alone) shareMember(*member)       {}
func (alone) find(uint64) *member       { return nil }
func (alone) congested() bool           { return false }
func (alone) unreachable() bool         { return false }

func newHub(loop *reactor.Loop, lim limits) *hub {
	h := &hub{
		loop:      loop,
		limits:    lim,
		locals:    map[uint64]*member{},
		names:     map[string]*member{},
		rooms:     map[string]*room{},
		vacant:    map[string]*room{},
		lastEvent: time.Now().UnixMicro(), // so that a restart does not use an id again
		changed:   func(*room) {},
		others:    alone{},
	}
	h.openRoom(lobby)
	loop.OnShutdown(h.sayGoodbye)
	return h
}

// sayGoodbye is the last chance to tell senders of private lines that are still unconfirmed.
func (h *hub) sayGoodbye() {
	for _, m := range h.names {
		m.returnLetters()
	}
	h.tellAll(noticef("the server is shutting down"))
}

// admit lets m, which has its id, in under a name that is free. If the server is full it turns m away, and returns false.
func (h *hub) admit(m *member, n, room name) bool {
	if len(h.locals) >= h.limits.members {
		m.send(refusalOf(fmt.Errorf("the server is full: its limit is %s", plural(h.limits.members, "member"))))
		m.hangUp()
		return false
	}
	h.locals[m.id] = m
	h.place(m, n, time.Now().UnixMicro(), room)
	h.others.shareMember(m)
	m.send(noticef("welcome to #%s, %s; try /nick NAME, or /help", m.room.name, n))
	h.warnOfOutage(m)
	return true
}

func (h *hub) warnOfOutage(m *member) {
	if h.others.unreachable() {
		m.send(noticef(linkDown))
	}
}

// guestName returns a name that is free.
func (h *hub) guestName() name {
	for {
		guest := "guest" + strconv.Itoa(1000+rand.IntN(9000+10*len(h.names)))
		if h.names[guest] == nil {
			return name{guest, guest}
		}
	}
}

// update gives a local member another name or room.
func (h *hub) update(m *member, n, room name) {
	since := m.since
	if n.key != m.name.key {
		since = time.Now().UnixMicro()
	}
	h.place(m, n, since, room)
	h.others.shareMember(m)
}

// place gives a member of any server a name and a room, and tells those concerned what is new.
func (h *hub) place(m *member, n name, since int64, room name) {
	if m.room != nil && m.room.name.key != room.key {
		h.exit(m)
	}
	if m.room != nil && m.name != n {
		m.room.announce(m, "%s is now %s", m.name, n)
	}
	h.release(m)
	m.name, m.since = n, since
	if h.names[n.key] == nil { // else two servers gave the name out, and one is about to take it back
		h.names[n.key] = m
	}
	if m.room == nil {
		h.openRoom(room).add(m)
		m.room.announce(m, "%s joined #%s", n, m.room.name)
	}
	m.placed()
	h.changed(m.room)
}

// leave removes a member of any server. It does nothing if m has left already, or never got in.
func (h *hub) leave(m *member) {
	if m.room == nil {
		return
	}
	h.exit(m)
	h.release(m)
	m.returnLetters()
	if h.locals[m.id] == m {
		delete(h.locals, m.id)
		h.others.shareMember(m)
	}
}

// dismiss sends a local member its last line, and disconnects it.
func (h *hub) dismiss(m *member, last *event) {
	m.send(last)
	m.hangUp()
	h.leave(m)
}

func (h *hub) exit(m *member) {
	r := m.room
	if !h.loop.ShuttingDown() {
		r.announce(m, "%s left #%s", m.name, r.name)
	}
	r.remove(m)
	h.closeIfEmpty(r)
	h.changed(r)
}

func (h *hub) release(m *member) {
	if h.names[m.name.key] == m {
		delete(h.names, m.name.key)
	}
}

// say has m speak to its room.
func (h *hub) say(m *member, k kind, text string) {
	e := h.stamp(&event{Kind: k, Room: m.room.name.shown, From: m.name.shown, Text: text})
	h.remember(m.room, e)
	m.room.broadcast(e, m)
	m.echo(e)
	h.others.shareLine(e, nil)
}

// stamp gives e an id, and the present time unless it has one.
func (h *hub) stamp(e *event) *event {
	e.ID = h.nextID()
	if e.Time == 0 {
		e.Time = time.Now().UnixMilli()
	}
	return e
}

func (h *hub) nextID() int64 {
	h.lastEvent++
	return h.lastEvent
}

func (h *hub) tellAll(e *event) {
	for _, m := range h.locals {
		m.send(e)
	}
}
