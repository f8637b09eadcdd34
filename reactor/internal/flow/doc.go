// Package flow owns the facts of a connection's flow control: whether it may be read and what its
// handler is owed ([Input]), whether it is full ([Output]), whether its peer is making progress
// ([Progress]), and how much memory it holds ([Account]).
//
// It knows no loop, descriptor, clock or callback. The reactor tells it what has happened,
// and asks it what to do next.
package flow
