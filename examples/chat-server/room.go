package main

import (
	"slices"
	"strings"

	"github.com/evloop/evloop/reactor"
)

const (
	// maxAnnounced is the largest room that hears who comes and goes. In a larger one that
	// would drown the talk, and filling the room would cost the square of its size.
	maxAnnounced = 50
	// maxListed is the most members or rooms that a list names; the rest are counted.
	maxListed = 200
)

// A room is a set of members who hear each other.
type room struct {
	name    name
	members []*member

	recent      []*event       // oldest first
	recentBytes int            // of their text
	opened      int64          // an id, which tells this room from an earlier one of its name
	dropped     int64          // the id of the last line that has left recent
	expiry      *reactor.Timer // set while the room is empty
}

func (r *room) add(m *member) {
	m.room, m.seat = r, len(r.members)
	r.members = append(r.members, m)
}

// remove gives m's seat to the last member.
func (r *room) remove(m *member) {
	last := len(r.members) - 1
	r.members[m.seat], r.members[last].seat = r.members[last], m.seat
	r.members = slices.Delete(r.members, last, last+1)
	m.room = nil
}

// broadcast only queues e. The loop joins all that a member is sent in one turn into one system call.
func (r *room) broadcast(e *event, except *member) {
	for _, m := range r.members {
		if m != except {
			m.send(e)
		}
	}
}

// announce tells the others something about m.
func (r *room) announce(m *member, format string, args ...any) {
	if len(r.members) <= maxAnnounced {
		r.broadcast(noticef(format, args...), m)
	}
}

// who returns up to maxListed of the members, in the order of their names.
func (r *room) who() []*member {
	listed := slices.Clone(r.members[:min(len(r.members), maxListed)])
	slices.SortFunc(listed, func(a, b *member) int { return strings.Compare(a.name.key, b.name.key) })
	return listed
}

func namesOf(members []*member) []string {
	names := make([]string, len(members))
	for i, m := range members {
		names[i] = m.name.shown
	}
	return names
}
