// Room is a WebSocket server on evloop that passes each message, compressed, to every member.
package main

import (
	"context"
	"flag"
	"log"

	"github.com/evloop/evloop/cmd/bench/internal/peer"
	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1"
	"github.com/evloop/evloop/reactor/websocket"
)

type room struct {
	websocket.BaseHandler
	members map[*websocket.Conn]bool
}

func (r *room) OnOpen(c *websocket.Conn) { r.members[c] = true }

func (r *room) OnClose(c *websocket.Conn, _ websocket.Status, _ error) { delete(r.members, c) }

func (r *room) OnMessage(c *websocket.Conn, kind websocket.Kind, message []byte) {
	prepared, err := websocket.Prepare(kind, message)
	if err != nil {
		c.Abort(err)
		return
	}
	for member := range r.members {
		_ = member.SendPrepared(prepared) // a failure closes that member
	}
}

func serve() error {
	l, err := reactor.New()
	if err != nil {
		return err
	}
	lobby, config := &room{members: map[*websocket.Conn]bool{}}, &websocket.Config{Compress: true}
	server := http1.NewServer(l, func(w *http1.Response, r *http1.Request) {
		_ = websocket.Upgrade(w, r, lobby, config) // it answers a bad request itself
	}, nil)
	ln, err := l.Listen("tcp", *peer.Addr, server.NewHandler, nil)
	if err != nil {
		return err
	}
	log.Println("listening on", ln.Addr())
	return l.Run(context.Background())
}

func main() {
	flag.Parse()
	log.Fatal(serve())
}
