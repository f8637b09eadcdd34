package main

import "golang.org/x/time/rate"

// A client is the way to a member: a terminal, a browser, or another server.
type client interface {
	// send never blocks. A client that is too far behind is disconnected, and leaves in a later callback.
	send(e *event)
	// echo is send for what the member itself said to its room.
	echo(e *event)
	// askReceipt follows the send of a private line. The client confirms the mark once the line has arrived.
	askReceipt(e *event) (mark int64)
	// account is nil for a member of another server.
	account() account
	// placed says that the member's name or room may have changed.
	placed()
	// hangUp disconnects after what has been sent.
	hangUp()
}

// A reader is a connection whose input can be made to wait.
type reader interface {
	Yield()
	PauseRead()
	ResumeRead()
}

// An account is a connection, as it counts towards the loop's memory limit.
type account interface{ Charge(bytes int) }

// A member is someone in the chat, on this server or another.
type member struct {
	client
	id    uint64 // stays when the name changes; random or a hash, and so unique among servers too
	name  name
	since int64 // when the name was taken, in Unix microseconds
	room  *room // nil once the member has left
	seat  int   // the index in room.members

	mailbox   *mailbox      // nil while it has confirmed every private line
	allowance *rate.Limiter // nil until the first line, and without -rate
	lines     uint          // received so far
}
