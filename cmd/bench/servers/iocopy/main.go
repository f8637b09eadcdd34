// Iocopy is the TCP proxy peer on io.Copy, which splices between two TCP connections on Linux.
package main

import (
	"flag"
	"io"
	"net"
	"sync"

	"github.com/evloop/evloop/cmd/bench/internal/peer"
)

var to = flag.String("to", "", "relay to this `host:port`")

func relay(client net.Conn) {
	defer client.Close()
	upstream, err := (&net.Dialer{KeepAlive: -1}).Dial("tcp", *to)
	if err != nil {
		return
	}
	defer upstream.Close()
	var both sync.WaitGroup
	both.Go(func() { pass(upstream, client) })
	pass(client, upstream)
	both.Wait()
}

// pass ignores errors, since either end sees a failure for itself.
func pass(dst, src net.Conn) {
	_, _ = io.Copy(dst, src)
	_ = dst.(*net.TCPConn).CloseWrite()
}

func main() { peer.Main(peer.Each(relay)) }
