package main

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/evloop/evloop/reactor"
)

const (
	// fairShare is how many commands and deliveries a client may cause before the others get a turn.
	fairShare = 4096
	// keptArgs is the most arguments for which room is kept after their request.
	keptArgs = 1024
)

// A client is one connection: it turns input into commands, and has their methods.
type client struct {
	reactor.BaseHandler
	server *server
	conn   *reactor.Conn
	parser parser

	id    int64 // 0 if it was turned away
	name  string
	resp3 bool

	timeout  *reactor.Timer // of the BLPOP that is waiting, if it has one
	awaited  []place        // for the keys of that BLPOP
	channels table[*place]

	work int // done in this OnData, towards fairShare
}

func (c *client) OnOpen(conn *reactor.Conn) {
	s := c.server
	c.conn = conn
	if s.clients >= s.limits.clients { // ListenConfig.MaxConns would not say why.
		c.fail(errTooManyClients)
		conn.Close()
		return
	}
	s.clients++
	s.lastID++
	c.id = s.lastID
}

// OnData runs every whole request. Behind a BLPOP it consumes nothing, but reading goes on,
// so that a waiter that leaves is noticed.
func (c *client) OnData(conn *reactor.Conn, data []byte) (consumed int) {
	s := c.server
	c.work = 0
	for consumed < len(data) && !c.blocked() && conn.Reading() {
		args, size, err := c.parser.next(data[consumed:], s.args[:0])
		if err != nil {
			c.fail(err)
			conn.Close()
		}
		if size == 0 {
			break
		}
		consumed += size
		if len(args) > 0 {
			c.execute(args)
		}
		if cap(args) <= keptArgs {
			s.args = args
		}
		clear(s.args[:min(len(args), cap(s.args))]) // They would pin the input.
		if c.work++; c.work >= fairShare {
			conn.Yield()
		}
	}
	return consumed
}

// OnEOF gives up a BLPOP, as Redis does: an element sent to a client that has gone would be lost.
func (c *client) OnEOF(conn *reactor.Conn, rest []byte) {
	if !c.blocked() && len(bytes.TrimSpace(rest)) > 0 {
		c.fail(errTruncated)
	}
	conn.Close()
}

func (c *client) OnClose(conn *reactor.Conn, err error) {
	s := c.server
	c.stopWaiting()
	for _, p := range c.channels.items {
		s.subscribers.leave(p)
	}
	if c.id != 0 {
		s.clients--
	}
	if errors.Is(err, reactor.ErrQueueFull) || errors.Is(err, reactor.ErrInputTooLarge) || errors.Is(err, reactor.ErrMemoryLimit) {
		conn.Loop().ReportError(fmt.Errorf("dropped client %v: %w", conn.RemoteAddr(), err))
	}
}
