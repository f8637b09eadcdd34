// Package group runs several loops behind one port, to use more than one core.
//
// The loops share nothing. A connection stays on the loop that got it, so state that belongs to one
// loop needs no lock, and loops reach each other through [reactor.Loop.Post].
//
// Where the kernel can spread TCP connections, as on Linux, each loop has a socket of its own. Otherwise, and
// for a Unix socket or an adopted one, the loops share one, and its clients are handed to each loop in turn.
//
// To run a group on virtual time, give each loop reactortest.Option.
package group
