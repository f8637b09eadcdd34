package main

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"
)

const smallBacklog = 1 << 20

var errCut = errors.New("the bus is out of reach")

// A broker is pub/sub in memory. Its lock guards its ports too.
type broker struct {
	mu    sync.Mutex
	ports []*port
	// mishap, if set, is asked whether a subscriber misses a message, and whether a publish that worked seems to fail.
	mishap func() bool
}

// A port is one server's way to a broker.
type port struct {
	broker *broker
	cut    bool
	delay  time.Duration // of each publish
	inbox  chan []byte   // nil unless subscribed
}

// A node is a server with a link.
type node struct {
	*server
	port *port
	link *link
	log  strings.Builder
}

func (b *broker) start(t *testing.T) *node {
	n := &node{server: newServer(t, roomy), port: &port{broker: b}}
	b.change(func() { b.ports = append(b.ports, n.port) })
	n.link = newLink(n.hub, n.port, slog.New(slog.NewTextHandler(&n.log, nil)))
	n.link.backlog.limit = smallBacklog
	n.start(n.link.close)
	settle()
	return n
}

func (b *broker) change(fn func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	fn()
}

// setCut cuts servers off, or lets them back.
func (b *broker) setCut(cut bool, nodes ...*node) {
	b.change(func() {
		for _, n := range nodes {
			if n.port.cut = cut; cut && n.port.inbox != nil {
				close(n.port.inbox)
				n.port.inbox = nil
			}
		}
	})
	settle()
}

func (p *port) publish(_ context.Context, message []byte) error {
	b := p.broker
	var delay time.Duration
	b.change(func() { delay = p.delay })
	time.Sleep(delay)

	b.mu.Lock()
	defer b.mu.Unlock()
	if p.cut {
		return errCut
	}
	for _, to := range b.ports {
		if to.inbox != nil && (b.mishap == nil || !b.mishap()) {
			to.inbox <- message
		}
	}
	if b.mishap != nil && b.mishap() {
		return context.DeadlineExceeded
	}
	return nil
}

func (p *port) subscribe(ctx context.Context, ready func(), deliver func([]byte)) error {
	var inbox chan []byte
	p.broker.change(func() {
		if !p.cut {
			inbox = make(chan []byte, 4096)
			p.inbox = inbox
		}
	})
	if inbox == nil {
		return errCut
	}
	ready()
	for {
		select {
		case message, open := <-inbox:
			if !open {
				return errCut
			}
			deliver(message)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
