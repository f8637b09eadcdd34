// Net is the echo peer on package net, with a goroutine for each connection.
package main

import (
	"net"

	"github.com/evloop/evloop/cmd/bench/internal/peer"
)

// echo starts with a small buffer, which keeps a quiet connection cheap, and
// grows it for large messages, which keeps them to one read.
func echo(c net.Conn) {
	defer c.Close()
	buf := make([]byte, 1<<10)
	for {
		n, err := c.Read(buf)
		if err != nil {
			return
		}
		if _, err := c.Write(buf[:n]); err != nil {
			return
		}
		if n == len(buf) && n < 64<<10 {
			buf = make([]byte, 2*n)
		}
	}
}

func serve(ln net.Listener) error {
	for {
		c, err := ln.Accept()
		if err != nil {
			return err
		}
		go echo(c)
	}
}

func main() { peer.Main(serve) }
