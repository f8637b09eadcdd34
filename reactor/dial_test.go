package reactor_test

import (
	"context"
	"errors"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/internal/socket"
	"github.com/evloop/evloop/reactor/reactortest"
)

func portOf(ln interface{ Addr() net.Addr }) string {
	_, port, _ := net.SplitHostPort(ln.Addr().String())
	return port
}

// stalledResolver never answers, and sends nothing anywhere.
func stalledResolver(asked chan<- struct{}) *net.Resolver {
	return &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
		select {
		case asked <- struct{}{}:
		default:
		}
		<-ctx.Done()
		return nil, ctx.Err()
	}}
}

func TestWritesAndCloseWriteBeforeADialOpensFollowIt(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		remote, p := r.remote(), new(probe)
		c := r.Dial("tcp", remote.Addr().String(), p, nil)
		assert.Empty(t, p.events, "the callback ran inside Dial")
		_, err := c.SyscallConn()
		require.ErrorIs(t, err, syscall.ENOTCONN)
		_, err = c.WriteString(noise(backlog))
		require.NoError(t, err)
		require.NoError(t, c.CloseWrite())

		server := r.accept(remote)
		r.expectEnd(server, noise(backlog))
		r.send(server, "reply")
		require.NoError(t, server.Close())
		r.mustRun()
		assert.Equal(t, "reply", p.consumed.String())
		require.NoError(t, p.err)
		assert.Equal(t, server.RemoteAddr().String(), c.LocalAddr().String())
		assert.Equal(t, remote.Addr().String(), c.RemoteAddr().String())
	})
}

func TestDialedConnKeepsReadingWhileFullSoAnEchoCannotDeadlock(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		p, sent := new(probe), noise(backlog)
		ln := r.listen(&reactor.ListenConfig{ConnConfig: tight}, newEcho)
		_, _ = r.Dial("tcp", ln.Addr().String(), p, &reactor.DialConfig{ConnConfig: tight}).WriteString(sent)
		r.until(p.has(sent))
		requireSame(t, sent, p.consumed.String())
	})
}

func TestFailedDialGivesOnCloseAloneWithTheErrorOfPackageNet(t *testing.T) {
	r := onKernel(t)
	dead := r.remote()
	require.NoError(t, dead.Close())
	before := openDescriptors(t)
	for _, test := range []struct{ network, addr string }{
		{"tcp", dead.Addr().String()},
		{"tcp", "127.0.0.1"},
		{"tcp", "127.0.0.1:99999"},
		{"tcp6", dead.Addr().String()},
		{"unix", "/nonexistent/s.sock"},
	} {
		p := new(probe)
		r.Dial(test.network, test.addr, p, nil)
		require.Empty(t, p.events, "the callback ran inside Dial")
		r.mustRun()
		assert.Equal(t, []string{"close"}, p.events)
		_, want := net.Dial(test.network, test.addr)
		require.EqualError(t, p.err, strings.Replace(socket.Portable(want).Error(), "connectex", "connect", 1)) // net's call on Windows
	}
	p := new(probe)
	r.Dial("udp", dead.Addr().String(), p, nil)
	r.mustRun()
	require.ErrorContains(t, p.err, "unknown network udp")
	assert.Equal(t, before, openDescriptors(t))
}

func TestEveryWayToNameThisMachineConnects(t *testing.T) {
	r := onKernel(t)
	port := portOf(r.remote())
	for _, host := range []string{"", "localhost", "LocalHost", "0.0.0.0", "[::]", "[::ffff:127.0.0.1]"} {
		p := new(probe)
		r.Dial("tcp", host+":"+port, p, &reactor.DialConfig{Resolver: stalledResolver(nil)})
		r.until(func() bool { return len(p.events) > 0 })
		require.Equal(t, []string{"open"}, p.events, "%q: %v", host, p.err)
		assert.Equal(t, "127.0.0.1:"+port, p.conn.RemoteAddr().String())
	}
}

func TestFurtherAddressesAreTriedAndADeadFamilyCostsOneHeadStart(t *testing.T) {
	for want, ips := range map[time.Duration][]string{
		0:                      {"10.0.0.9", "10.0.0.8", "127.0.0.1"},
		250 * time.Millisecond: {"2001:db8::1", "2001:db8::2", "2001:db8::3", "127.0.0.1"},
	} {
		onVirtualTime(t, func(t *testing.T, r *rig) {
			for _, ip := range []string{"2001:db8::1", "2001:db8::2", "2001:db8::3"} {
				reactortest.Blackhole(t, ip)
			}
			reactortest.SetHost(t, "db.test", ips...)
			start, p := time.Now(), &probe{onOpen: func(c *reactor.Conn) { c.Abort(nil) }}
			r.Dial("tcp", "db.test:"+portOf(r.remote()), p, nil)
			r.mustRun()
			assert.Equal(t, []string{"open", "close"}, p.events)
			assert.Equal(t, want, time.Since(start))
		})
	}
}

func TestOutstandingDialKeepsTheLoopAsleepUntilItTimesOut(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		reactortest.Blackhole(t, "10.0.0.1")
		start, p := time.Now(), new(probe)
		r.Dial("tcp", "10.0.0.1:80", p, nil)
		r.mustRun()
		assert.Equal(t, 30*time.Second, time.Since(start))
		assert.LessOrEqual(t, r.Stats().Iterations, uint64(2))
		require.EqualError(t, p.err, "dial tcp 10.0.0.1:80: i/o timeout")
		require.ErrorIs(t, p.err, os.ErrDeadlineExceeded)
		require.ErrorIs(t, p.err, context.DeadlineExceeded)
		var netErr net.Error
		require.ErrorAs(t, p.err, &netErr)
		assert.True(t, netErr.Timeout())
	})
}

func TestDialCancelledJustAsItSucceedsHasOneOutcomeAndLeavesNothing(t *testing.T) {
	r := onKernel(t)
	remote, p := r.remote(), new(probe)
	before := openDescriptors(t)
	c := r.Dial("tcp", remote.Addr().String(), p, &reactor.DialConfig{Timeout: time.Millisecond})
	_, _ = c.WriteString("dropped, and OnClose says so")
	server, err := remote.Accept()
	require.NoError(t, err)
	require.ErrorContains(t, c.Close(), "28 bytes unsent")
	require.NoError(t, server.Close())
	r.mustRun()
	r.requireIdle()

	assert.Equal(t, []string{"close"}, p.events)
	require.ErrorIs(t, p.err, context.Canceled)
	require.ErrorIs(t, p.err, net.ErrClosed)
	require.ErrorContains(t, p.err, "operation was canceled")
	assert.Equal(t, before, openDescriptors(t))
}

func TestStalledLookupHoldsUpNeitherTheLoopNorAJobAndEndsWithItsDial(t *testing.T) {
	r := onKernel(t, reactor.WithWorkers(1))
	asked, p := make(chan struct{}, 1), new(probe)
	c := r.Dial("tcp", "stalled.test:80", p, &reactor.DialConfig{Resolver: stalledResolver(asked)})
	r.while(func() { <-asked })
	r.work(t.Context(), "job", takes(0))
	r.until(func() bool { return len(r.steps) > 0 })
	r.requireIdle()

	c.Abort(nil)
	r.mustRun()
	assert.Equal(t, []string{"close"}, p.events)
	requireNoGoroutineIn(t, "reactor.(*dial).resolve")
}

func TestControlSeesTheSocketBeforeItConnectsAndCanVeto(t *testing.T) {
	r := onKernel(t)
	addr, veto, p := r.remote().Addr().String(), errors.New("vetoed"), new(probe)
	r.Dial("tcp", addr, p, &reactor.DialConfig{Control: func(network, address string, c syscall.RawConn) error {
		r.log(network + " " + address)
		assert.NoError(t, c.Control(func(fd uintptr) { assert.True(t, isOpen(int(fd))) }))
		return veto
	}})
	r.mustRun()
	assert.Equal(t, []string{"tcp4 " + addr}, r.steps)
	assert.ErrorIs(t, p.err, veto)
}
