package rig

import (
	"bytes"
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// A Link relays TCP to a server, and fails as a network does. Only WebSockets lose bytes, so a page can still be loaded.
type Link struct {
	// Addr is where clients connect.
	Addr string

	mu      sync.Mutex
	relays  []*relay
	deafNew bool
}

type relay struct {
	client, server   net.Conn
	loseUp, loseDown atomic.Bool
	isWebSocket      atomic.Bool
}

// NewLink returns a link to the server at addr.
func NewLink(t testing.TB, addr string) *Link {
	t.Helper()
	l := &Link{}
	l.Addr = forward(t, addr, func(client, server net.Conn) (up, down func()) {
		r := l.add(client, server)
		return func() { r.carry(server, client, &r.loseUp) }, func() { r.carry(client, server, &r.loseDown) }
	})
	return l
}

func (l *Link) add(client, server net.Conn) *relay {
	l.mu.Lock()
	defer l.mu.Unlock()
	r := &relay{client: client, server: server}
	r.loseUp.Store(l.deafNew)
	r.loseDown.Store(l.deafNew)
	l.relays = append(l.relays, r)
	return r
}

// carry loses the end of the stream as it does the bytes.
func (r *relay) carry(to, from net.Conn, lose *atomic.Bool) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if bytes.Contains(buffer[:n], []byte("Upgrade: websocket")) {
			r.isWebSocket.Store(true)
		}
		if !lose.Load() || !r.isWebSocket.Load() {
			_, _ = to.Write(buffer[:n]) // the other direction's read fails too
			if err != nil {
				_ = to.Close()
			}
		}
		if err != nil {
			return
		}
	}
}

func (l *Link) each(fn func(*relay)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, r := range l.relays {
		fn(r)
	}
}

// LoseUploads drops all that the present clients send from now on.
func (l *Link) LoseUploads() { l.each(func(r *relay) { r.loseUp.Store(true) }) }

// LoseDownloads drops all that is sent to the present clients from now on.
func (l *Link) LoseDownloads() { l.each(func(r *relay) { r.loseDown.Store(true) }) }

// Die drops all that the present connections carry, and tells neither end. New ones work.
func (l *Link) Die() {
	l.LoseUploads()
	l.LoseDownloads()
}

// Cut closes the present connections.
func (l *Link) Cut() {
	l.each(func(r *relay) {
		_ = r.client.Close()
		_ = r.server.Close()
	})
}

// IgnoreNew sets whether new connections are accepted and then never answered.
func (l *Link) IgnoreNew(ignore bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.deafNew = ignore
}

// Accepted returns how many WebSockets have been asked for.
func (l *Link) Accepted() (n int) {
	l.each(func(r *relay) {
		if r.isWebSocket.Load() {
			n++
		}
	})
	return n
}
