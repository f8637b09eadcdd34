// Udp is the UDP echo server on evloop.
package main

import (
	"context"
	"flag"
	"log"

	"github.com/evloop/evloop/cmd/bench/internal/peer"
	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/udp"
)

func serve() error {
	l, err := reactor.New()
	if err != nil {
		return err
	}
	c, err := udp.Listen(l, "udp", *peer.Addr, func(c *udp.Conn, p udp.Packet) {
		_, _ = c.WriteTo(p.Data, p.From) // the load notices a lost reply
	})
	if err != nil {
		return err
	}
	log.Println("listening on", c.LocalAddr())
	return l.Run(context.Background())
}

func main() {
	flag.Parse()
	log.Fatal(serve())
}
