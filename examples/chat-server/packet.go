package main

import "slices"

// The kinds of update that are not lines.
const (
	here kind = "here" // a member has this name and room
	gone kind = "gone"
	got  kind = "got" // a member has the private lines from one server, up to this one
)

// An update is something that happened on one server, as it tells the others.
type update struct {
	Kind   kind   `json:"kind"`
	Member uint64 `json:"member,omitempty"` // who is here, is gone or got a line, or whom a private line is for
	Sender uint64 `json:"sender,omitempty"` // who said a private line
	Time   int64  `json:"time,omitempty"`   // event.Time or member.since
	Room   string `json:"room,omitempty"`
	Name   string `json:"name,omitempty"`
	Text   string `json:"text,omitempty"`
	Line   int64  `json:"line,omitempty"`   // a private line's id, on the server where it was said
	Server string `json:"server,omitempty"` // that server, in a got

	offset int64 // the size of all that came before it in the backlog
}

func presenceOf(m *member) update {
	if m.room == nil {
		return update{Kind: gone, Member: m.id}
	}
	return update{Kind: here, Member: m.id, Time: m.since, Room: m.room.name.shown, Name: m.name.shown}
}

// size is about what u takes, in memory or in a packet.
func (u update) size() int { return 100 + len(u.Room) + len(u.Name) + len(u.Text) + len(u.Server) }

// A packet is what a server publishes. Pub/sub keeps nothing for a subscriber that is away, and a
// publisher that is cut off cannot know what got through. So each server numbers its updates from 1,
// and the others skip those that they have had and ask again for those that they missed.
type packet struct {
	Server  string   `json:"server"` // random, and new at each start
	Clock   int64    `json:"clock"`  // the sender's, in Unix milliseconds
	Oldest  uint64   `json:"oldest"` // the first update that can still be asked for
	First   uint64   `json:"first"`  // the number of Updates[0], or of the next one to come
	Updates []update `json:"updates,omitempty"`

	// Asks has, for a server, the number from which it should send again, and then send its roster.
	Asks map[string]uint64 `json:"asks,omitempty"`
	// Roster, unless it is nil, has all of the sender's members as they are after Updates.
	Roster []update `json:"roster,omitzero"`
	// Farewell marks a server's last packet.
	Farewell bool `json:"farewell,omitempty"`
}

const (
	maxBacklog = 8 << 20  // bytes of updates that are kept to be sent, or sent again
	maxPacket  = 64 << 10 // bytes of updates in one packet
)

// A backlog holds a server's latest updates.
type backlog struct {
	limit   int // bytes
	updates []update
	dropped uint64 // updates
	added   int64  // bytes, ever
}

// oldest returns the number of the first update that is held.
func (b *backlog) oldest() uint64 { return b.dropped + 1 }

// end returns the number that the next update will have.
func (b *backlog) end() uint64 { return b.oldest() + uint64(len(b.updates)) }

// bytesFrom returns the size of the updates that are held from that number on.
func (b *backlog) bytesFrom(first uint64) int {
	if first = max(first, b.oldest()); first == b.end() {
		return 0
	}
	return int(b.added - b.updates[first-b.oldest()].offset)
}

func (b *backlog) add(u update) {
	u.offset = b.added
	b.added += int64(u.size())
	b.updates = append(b.updates, u)
	for ; b.bytesFrom(b.oldest()) > b.limit; b.dropped++ {
		b.updates[0], b.updates = update{}, b.updates[1:]
	}
}

// read returns a copy of a packet's worth of updates, from that number on.
func (b *backlog) read(first uint64) []update {
	rest := b.updates[first-b.oldest():]
	count := 0
	for size := 0; count < len(rest) && size < maxPacket; count++ {
		size += rest[count].size()
	}
	return slices.Clone(rest[:count])
}
