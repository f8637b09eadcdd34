// Package udp sends and receives datagrams on a loop.
//
// [Listen] makes a socket that talks to anyone, [Dial] one that talks to a single peer and learns when
// that peer's port is closed, and [Adopt] takes over one that exists. Each datagram is one callback. Sending
// never blocks: what the kernel cannot take waits in a bounded queue, and a datagram that fails costs no
// other its place.
//
// Everything here belongs to the loop's goroutine. On a loop from package reactortest the
// datagrams stay in memory, where a seed can lose, double, delay and reorder them.
package udp
