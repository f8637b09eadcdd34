package main

import (
	"math"

	"github.com/evloop/evloop/reactor"
)

// A server is the state that clients share. All of it belongs to the loop's goroutine.
type server struct {
	loop        *reactor.Loop
	limits      limits
	store       *store
	clients     int    // that were let in, and have not closed
	lastID      int64  // of a client
	waiters     queues // by key
	subscribers queues // by channel

	// Commands run one at a time, so one of each serves all clients.
	args   [][]byte
	header [32]byte
}

// connConfig leaves unread replies to the loop's memory limit. Many clients send a whole pipeline
// before they read, so a server that stopped reading until they did would wait for ever.
var connConfig = reactor.ConnConfig{NoAutoPause: true, MaxQueued: math.MaxInt, MaxUnconsumed: maxRequest}

func listen(loop *reactor.Loop, addr string, lim limits) (*reactor.Listener, error) {
	s := &server{loop: loop, limits: lim, store: newStore(loop, lim.data)}
	return loop.Listen("tcp", addr, func() reactor.Handler { return &client{server: s} },
		&reactor.ListenConfig{ConnConfig: connConfig, MaxConns: lim.sockets, SurplusWaits: true})
}
