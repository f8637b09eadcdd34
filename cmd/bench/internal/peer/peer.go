// Package peer holds what the Go servers have in common.
package peer

import (
	"context"
	"flag"
	"log"
	"net"
)

// Hello is the body of every HTTP peer's reply, and PlainText is its type.
const (
	Hello     = "Hello, World!"
	PlainText = "text/plain; charset=utf-8"
)

// Addr is the -addr flag.
var Addr = flag.String("addr", "127.0.0.1:7000", "address to listen on")

// Listen is net.Listen without TCP keep-alive, which would cost each connection
// four system calls that the other servers do not make. It says where it listens.
func Listen(network, addr string) (net.Listener, error) {
	config := net.ListenConfig{KeepAlive: -1}
	ln, err := config.Listen(context.Background(), network, addr)
	if err == nil {
		log.Println("listening on", ln.Addr())
	}
	return ln, err
}

// Main parses the flags, listens on Addr and calls serve, whose failure ends the process.
func Main(serve func(net.Listener) error) {
	flag.Parse()
	ln, err := Listen("tcp", *Addr)
	if err == nil {
		err = serve(ln)
	}
	log.Fatal(err)
}
