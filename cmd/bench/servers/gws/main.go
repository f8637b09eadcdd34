// Gws is the WebSocket peer on github.com/lxzan/gws. It echoes.
package main

import (
	"github.com/lxzan/gws"

	"github.com/evloop/evloop/cmd/bench/internal/peer"
)

// A failed write closes its connection, so the handlers need not look at errors.
type echo struct{ gws.BuiltinEventHandler }

func (echo) OnPing(c *gws.Conn, payload []byte) { _ = c.WritePong(payload) }

func (echo) OnMessage(c *gws.Conn, message *gws.Message) {
	_ = c.WriteMessage(message.Opcode, message.Bytes())
	_ = message.Close()
}

func main() { peer.Main(gws.NewServer(echo{}, nil).RunListener) }
