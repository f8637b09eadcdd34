package reactor_test

import (
	"crypto/tls"
	"io"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
)

// blockingPair returns both ends of a connection that the loop accepted and gave to NetConn.
func (r *rig) blockingPair(cfg reactor.ConnConfig) (server, client peer) {
	r.t.Helper()
	p := new(probe)
	client = r.pair(p, cfg)
	r.until(p.saw("open"))
	return p.conn.NetConn().(peer), client
}

type connectionStater interface{ ConnectionState() tls.ConnectionState }

func TestNetConnStartsWithWhatOnDataLeft(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		var server net.Conn
		p := &probe{onData: func(c *reactor.Conn, data []byte) int {
			_, _ = c.WriteString("from the loop, ")
			server = c.NetConn()
			assert.Equal(t, server, c.NetConn())
			return 1
		}}
		client := r.pair(p, reactor.ConnConfig{})
		r.send(client, "!the rest")
		require.NoError(t, client.CloseWrite())
		r.until(p.saw("data"))
		assert.NotImplements(t, (*connectionStater)(nil), server)
		assert.Equal(t, client.LocalAddr().String(), server.RemoteAddr().String())
		assert.Equal(t, client.RemoteAddr().String(), server.LocalAddr().String())

		r.expectEnd(server, "the rest")
		r.send(server, "from a goroutine")
		require.NoError(t, server.Close())
		r.expectEnd(client, "from the loop, from a goroutine")
		r.mustRun()
		assert.Equal(t, []string{"open", "data"}, p.events)
	}, reactor.WithGoroutineCheck())
}

func TestNetConnIsFullDuplexWithinSmallLimits(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		server, client := r.blockingPair(reactor.ConnConfig{MaxQueued: 20_000})
		data := noise(backlog)
		sent := r.background(func() {
			_, err := io.WriteString(server, data)
			assert.NoError(t, err)
			assert.NoError(t, server.CloseWrite())
		})
		echoed := r.background(func() { // it reads only once all its own output has been taken
			_, err := io.WriteString(client, data)
			assert.NoError(t, err)
			_, err = io.Copy(client, client)
			assert.NoError(t, err)
			assert.NoError(t, client.CloseWrite())
		})
		r.expectEnd(server, data+data)
		sent()
		echoed()
		r.mustRun()
		assert.Zero(t, r.Stats().Held)
	})
}

func TestNetConnHoldsEachSideBackUntilItsDeadline(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		server, client := r.blockingPair(reactor.ConnConfig{})
		data := noise(backlog)
		for _, way := range [][2]peer{{server, client}, {client, server}} {
			var n int
			r.while(func() {
				assert.NoError(t, way[0].SetWriteDeadline(time.Now().Add(time.Minute)))
				var err error
				n, err = io.WriteString(way[0], data)
				assert.ErrorIs(t, err, os.ErrDeadlineExceeded)
			})
			assert.Less(t, n, backlog/4)
			assert.Greater(t, r.Stats().Held, int64(60_000))
			r.expect(way[1], data[:n])
		}
		r.pass(time.Minute)
		assert.Less(t, r.Stats().Held, int64(10_000))
	})
}

func TestNetConnCallThatWaitsIsEndedByADeadlineOrByClose(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		server, client := r.blockingPair(reactor.ConnConfig{})
		var err error
		read := func() { _, err = server.Read(make([]byte, 1)) }
		start := time.Now()
		require.NoError(t, server.SetReadDeadline(start.Add(time.Minute)))
		r.SetTimeout(time.Second, func() { assert.NoError(t, server.SetDeadline(start.Add(time.Hour))) })
		r.while(read)
		assert.True(t, os.IsTimeout(err), err)
		assert.Equal(t, time.Hour, time.Since(start))

		require.NoError(t, server.SetDeadline(time.Time{}))
		r.send(client, "still open")
		r.expect(server, "still open")

		var writeErr error
		wrote := r.background(func() { _, writeErr = server.Write(make([]byte, backlog)) })
		r.SetTimeout(time.Second, func() { assert.NoError(t, server.Close()) })
		r.while(read)
		wrote()
		for _, err := range []error{err, writeErr, server.Close(), server.CloseWrite(), server.SetDeadline(start)} {
			assert.ErrorIs(t, err, net.ErrClosed)
		}
	})
}

func TestNetConnDoesNotMixConcurrentWrites(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		server, client := r.blockingPair(reactor.ConnConfig{})
		a, b := strings.Repeat("a", 1<<19), strings.Repeat("b", 1<<19)
		for _, text := range []string{a, b} {
			defer r.background(func() { _, _ = io.WriteString(server, text) })()
		}
		got := make([]byte, 1<<20)
		r.while(func() { _, _ = io.ReadFull(client, got) })
		assert.True(t, string(got) == a+b || string(got) == b+a)
	})
}

func TestNetConnDeliversWhatCameBeforeAReset(t *testing.T) {
	for _, size := range []int{10, 100_000} { // below and above the size at which it pauses
		onVirtualTime(t, func(t *testing.T, r *rig) {
			server, client := r.blockingPair(reactor.ConnConfig{})
			r.send(client, noise(size))
			r.pass(time.Second)
			reset(t, client)
			r.pass(time.Second)
			r.while(func() {
				_, err := server.Write([]byte("late"))
				assert.ErrorIs(t, err, syscall.ECONNRESET)
			})
			got, err := r.readAll(server)
			requireSame(t, noise(size), got)
			assert.ErrorIs(t, err, syscall.ECONNRESET)
		})
	}
}

func TestNetConnHasTheTLSState(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		serverTLS, clientTLS := tlsConfigs(t, tls.VersionTLS13)
		serverTLS.NextProtos, clientTLS.NextProtos = []string{"h2"}, []string{"h2"}
		p := new(probe)
		ln := r.listen(&reactor.ListenConfig{ConnConfig: reactor.ConnConfig{TLS: serverTLS}}, func() reactor.Handler { return p })
		client := r.Dial("tcp", ln.Addr().String(), nil, &reactor.DialConfig{ConnConfig: reactor.ConnConfig{TLS: clientTLS}}).NetConn()
		r.while(func() { // it waits for the dial and the handshake, so the Close loses nothing
			_, err := io.WriteString(client, "secret")
			assert.NoError(t, err)
			assert.NoError(t, client.(peer).CloseWrite())
		})
		assert.Equal(t, "h2", client.(connectionStater).ConnectionState().NegotiatedProtocol)
		assert.Equal(t, ln.Addr().String(), client.RemoteAddr().String())
		r.expectEnd(client, "")
		assert.Equal(t, "secret", p.consumed.String())
	})
}

func TestShutdownWaitsForANetConnWithinItsGrace(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		prompt, client := r.blockingPair(reactor.ConnConfig{})
		stubborn, _ := r.blockingPair(reactor.ConnConfig{})
		go func() {
			time.Sleep(time.Minute)
			_, _ = io.WriteString(prompt, "finished")
			_ = prompt.Close()
		}()
		r.Shutdown(time.Hour)
		assert.Equal(t, &reactor.ShutdownError{Conns: 1}, r.run())
		r.expectEnd(client, "finished")
		_, err := stubborn.Read(make([]byte, 1))
		assert.ErrorIs(t, err, reactor.ErrShutdown)
	})
}

func TestClosingTheLoopSendsWhatANetConnWasGivenAndEndsIt(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		server, client := r.blockingPair(reactor.ConnConfig{})
		_, err := io.WriteString(server, "last words")
		require.NoError(t, err)
		require.NoError(t, r.Close())
		got, _ := io.ReadAll(client)
		assert.Equal(t, "last words", string(got))
		_, err = server.Write([]byte("late"))
		assert.ErrorIs(t, err, reactor.ErrClosed)
		_, err = server.Read(make([]byte, 1))
		assert.ErrorIs(t, err, reactor.ErrClosed)
	})
}

func TestNetConnThatHoldsMostIsShed(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		server, client := r.blockingPair(reactor.ConnConfig{})
		r.while(func() { _, _ = client.Write(make([]byte, backlog)) })
		r.pass(time.Second)
		n, err := server.Read(make([]byte, 1))
		assert.Zero(t, n)
		assert.ErrorIs(t, err, reactor.ErrMemoryLimit)
	}, reactor.WithMemoryLimit(50_000))
}

func TestNetConnOfAClosedConnectionFails(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		c := r.Dial("tcp", "127.0.0.1:1", nil, nil)
		r.mustRun()
		_, err := r.readAll(c.NetConn())
		assert.ErrorIs(t, err, net.ErrClosed)
	})
}
