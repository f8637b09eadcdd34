package reactortest_test

import (
	"bytes"
	"io"
	"net"
	"os"
	"runtime"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor/internal/socket"
	"github.com/evloop/evloop/reactor/internal/socket/sockettest"
	"github.com/evloop/evloop/reactor/reactortest"
)

type stream interface {
	net.Conn
	CloseWrite() error
}

func pair(t *testing.T) (client, server *reactortest.Conn) {
	ln, err := reactortest.Listen(t, "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	client = dial(t, ln.Addr())
	accepted, err := ln.Accept()
	require.NoError(t, err)
	return client, accepted.(*reactortest.Conn)
}

func dial(t *testing.T, addr net.Addr) *reactortest.Conn {
	c, err := reactortest.Dial(t, addr.Network(), addr.String())
	require.NoError(t, err)
	return c
}

// likeTheKernel runs a test on a simulated connection and on a real one, which shows that it expects the right thing.
func likeTheKernel(t *testing.T, test func(t *testing.T, client, server stream)) {
	t.Run("simulated", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			client, server := pair(t)
			test(t, client, server)
		})
	})
	t.Run("real", func(t *testing.T) {
		ln, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		defer ln.Close()
		client, err := net.Dial("tcp", ln.Addr().String())
		require.NoError(t, err)
		defer client.Close()
		server, err := ln.Accept()
		require.NoError(t, err)
		defer server.Close()
		test(t, client.(stream), server.(stream))
	})
}

func send(t *testing.T, c net.Conn, text string) {
	t.Helper()
	_, err := io.WriteString(c, text)
	require.NoError(t, err)
}

func readAll(t *testing.T, c net.Conn) string {
	t.Helper()
	all, err := io.ReadAll(c)
	require.NoError(t, err)
	return string(all)
}

func second[T any](_ T, err error) error { return err }

func TestDirectionsCloseSeparately(t *testing.T) {
	likeTheKernel(t, func(t *testing.T, client, server stream) {
		send(t, client, "question")
		require.NoError(t, client.CloseWrite())
		assert.ErrorIs(t, socket.Portable(second(client.Write([]byte("more")))), syscall.EPIPE)
		assert.Equal(t, "question", readAll(t, server))

		send(t, server, "answer")
		require.NoError(t, server.Close())
		assert.Equal(t, "answer", readAll(t, client))
	})
}

func TestClosingOnUnreadInputResetsThePeer(t *testing.T) {
	likeTheKernel(t, func(t *testing.T, client, server stream) {
		if _, onKernel := client.(*net.TCPConn); onKernel {
			sockettest.SkipUnlessLinux(t, "the simulation follows Linux here; FreeBSD sends a FIN")
		}
		send(t, client, "ab")
		require.NoError(t, second(server.Read(make([]byte, 1))))
		require.NoError(t, server.Close())
		assert.ErrorIs(t, second(io.ReadAll(client)), syscall.ECONNRESET)
	})
}

func TestWritingToAClosedPeerSoonFails(t *testing.T) {
	likeTheKernel(t, func(t *testing.T, client, server stream) {
		require.NoError(t, server.Close())
		assert.Empty(t, readAll(t, client))
		send(t, client, "the first write cannot know")
		assert.Error(t, second(client.Write(make([]byte, 32<<20))))
	})
}

func TestClosedConnSaysSo(t *testing.T) {
	likeTheKernel(t, func(t *testing.T, client, server stream) {
		assert.Equal(t, client.LocalAddr().String(), server.RemoteAddr().String())
		if _, onKernel := client.(*net.TCPConn); !onKernel || runtime.GOOS != "windows" { // where it waits for input
			assert.NoError(t, second(client.Read(nil)))
		}
		blocked := make(chan error)
		go func() { blocked <- second(client.Read(make([]byte, 1))) }()
		require.NoError(t, client.Close())

		for _, err := range []error{
			<-blocked, second(client.Write([]byte("x"))), second(client.Write(nil)),
			client.CloseWrite(), client.SetDeadline(time.Time{}), client.Close(),
		} {
			assert.ErrorIs(t, err, net.ErrClosed)
		}
	})
}

func TestPassedDeadlineFailsCallsUntilItIsLifted(t *testing.T) {
	likeTheKernel(t, func(t *testing.T, client, server stream) {
		send(t, server, "waiting")
		require.NoError(t, server.Close())
		require.NoError(t, client.SetDeadline(time.Now().Add(-time.Second)))
		assert.True(t, os.IsTimeout(second(client.Read(make([]byte, 1)))))
		assert.ErrorIs(t, second(client.Write([]byte("x"))), os.ErrDeadlineExceeded)

		require.NoError(t, client.SetDeadline(time.Time{}))
		assert.Equal(t, "waiting", readAll(t, client))
	})
}

func TestDeadlineMovesUnderABlockedRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, _ := pair(t)
		start := time.Now()
		require.NoError(t, client.SetReadDeadline(start.Add(time.Hour)))
		time.AfterFunc(time.Second, func() { assert.NoError(t, client.SetReadDeadline(start.Add(time.Minute))) })

		assert.ErrorIs(t, second(client.Read(make([]byte, 1))), os.ErrDeadlineExceeded)
		assert.Equal(t, time.Minute, time.Since(start))
	})
}

// fill writes until both buffers are full.
func fill(t *testing.T, c net.Conn) {
	require.NoError(t, c.SetWriteDeadline(time.Now().Add(time.Second)))
	n, err := c.Write(make([]byte, 1<<20))
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)
	require.Equal(t, 128<<10, n)
}

func TestCloseStillDeliversWhatIsBuffered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, server := pair(t)
		fill(t, server)
		require.NoError(t, server.Close())
		assert.Equal(t, 128<<10, len(readAll(t, client)))
	})
}

func TestResetDestroysOnlyTheOutputThatHadNotLeft(t *testing.T) {
	for name, reset := range map[string]func(client, server *reactortest.Conn){
		"Reset":             func(_, server *reactortest.Conn) { _ = server.Reset() },
		"input, then Close": func(client, server *reactortest.Conn) { _, _ = client.Write([]byte("x")); _ = server.Close() },
		"Close, then input": func(client, server *reactortest.Conn) { _ = server.Close(); _, _ = client.Write([]byte("x")) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client, server := pair(t)
				fill(t, server)
				reset(client, server)

				assert.ErrorIs(t, second(client.Write([]byte("x"))), syscall.ECONNRESET)
				n, err := io.Copy(io.Discard, client)
				assert.EqualValues(t, 64<<10, n)
				assert.ErrorIs(t, err, syscall.ECONNRESET)
			})
		})
	}
}

func TestConcurrentWritesDoNotMix(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 1 << 20
		reactortest.Inject(t, reactortest.Faults{})
		client, server := pair(t)
		var writers sync.WaitGroup
		for letter := range byte(4) {
			writers.Go(func() { assert.NoError(t, second(client.Write(bytes.Repeat([]byte{letter}, size)))) })
		}
		for range 4 {
			block := make([]byte, size)
			require.NoError(t, second(io.ReadFull(server, block)))
			assert.Equal(t, size, bytes.Count(block, block[:1]))
		}
		writers.Wait()
	})
}
