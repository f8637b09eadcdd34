package rig

import (
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// forward listens on loopback, dials addr for each client, and returns the address for clients.
// join gives the work for the pair's two directions. The test's end closes every connection and waits for that work.
func forward(t testing.TB, addr string, join func(client, server net.Conn) (up, down func())) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var running sync.WaitGroup
	var conns []net.Conn
	accepted := make(chan struct{})
	go func() {
		defer close(accepted)
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", addr)
			if err != nil {
				_ = client.Close()
				continue
			}
			conns = append(conns, client, server)
			up, down := join(client, server)
			running.Go(up)
			running.Go(down)
		}
	}()
	t.Cleanup(func() {
		_ = listener.Close()
		<-accepted
		for _, c := range conns {
			_ = c.Close()
		}
		running.Wait()
	})
	return listener.Addr().String()
}
