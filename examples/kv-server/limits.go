package main

import "time"

const (
	kib = 1 << 10
	mib = 1 << 20
)

// Limits on one client.
const (
	maxArgs    = 1 << 20  // in a request
	maxArgSize = 16 * mib // a key, value, element or message
	maxInline  = 64 * kib // a request that is a line of text, without its ending
	maxRequest = 32 * mib // also all the requests that wait behind a BLPOP
	maxBehind  = 32 * mib // output that may wait for a subscriber

	maxClientName = 1 * kib
)

// What the bookkeeping of each thing costs, roughly, on top of its bytes.
const (
	keyOverhead     = 256 // with room in the expiry queue, so that EXPIRE works in a full store
	elementOverhead = 32
	queueOverhead   = 192 // a client's place among a key's waiters or a channel's subscribers
)

// longestTimer keeps a wait of centuries, which the protocol allows, within a time.Duration.
const longestTimer = 100 * 365 * 24 * time.Hour

// limits bound the whole server.
type limits struct {
	data    int64 // bytes in the store
	clients int
	sockets int // that the descriptors allow; further clients wait. 0 is no limit
}

// defaultBuffers is the loop's memory limit, for all clients' input, output, waits and subscriptions.
const defaultBuffers = 512 * mib

var defaultLimits = limits{data: 1024 * mib, clients: 10_000}
