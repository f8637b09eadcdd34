// Gws is the WebSocket peer on github.com/lxzan/gws. It echoes, or with -room
// passes each message to every member.
package main

import (
	"flag"
	"net"
	"sync"

	"github.com/lxzan/gws"

	"github.com/evloop/evloop/cmd/bench/internal/peer"
)

var isRoom = flag.Bool("room", false, "broadcast, with compression, instead of echoing")

// A failed write closes its connection, so the handlers need not look at errors.
type echo struct{ gws.BuiltinEventHandler }

func (echo) OnPing(c *gws.Conn, payload []byte) { _ = c.WritePong(payload) }

func (echo) OnMessage(c *gws.Conn, message *gws.Message) {
	_ = c.WriteMessage(message.Opcode, message.Bytes())
	_ = message.Close()
}

type room struct {
	echo
	mu      sync.Mutex
	members map[*gws.Conn]bool
}

func (r *room) OnOpen(c *gws.Conn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.members[c] = true
}

func (r *room) OnClose(c *gws.Conn, _ error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.members, c)
}

// OnMessage leaves the message to the garbage collector, as the writes outlast the call.
func (r *room) OnMessage(_ *gws.Conn, message *gws.Message) {
	broadcaster := gws.NewBroadcaster(message.Opcode, message.Bytes())
	defer broadcaster.Close()
	r.mu.Lock()
	defer r.mu.Unlock()
	for member := range r.members {
		_ = broadcaster.Broadcast(member)
	}
}

func main() {
	peer.Main(func(ln net.Listener) error {
		if !*isRoom {
			return gws.NewServer(echo{}, nil).RunListener(ln)
		}
		// Without context takeover, a broadcast is compressed once and a member holds no window.
		options := &gws.ServerOption{PermessageDeflate: gws.PermessageDeflate{Enabled: true}}
		return gws.NewServer(&room{members: map[*gws.Conn]bool{}}, options).RunListener(ln)
	})
}
