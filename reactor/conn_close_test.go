package reactor_test

import (
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/poller"
	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/internal/socket/sockettest"
)

func TestGracefulEndSendsAllOutputThenFINAndRefusesMore(t *testing.T) {
	for name, end := range map[string]func(*reactor.Conn) error{
		"Close": (*reactor.Conn).Close, "CloseWrite": (*reactor.Conn).CloseWrite,
	} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(t *testing.T, r *rig) {
				p := new(probe)
				client := r.pair(p, tight)
				p.write(t, noise(backlog))
				require.NoError(t, end(p.conn))
				require.ErrorIs(t, end(p.conn), net.ErrClosed)
				_, err := p.conn.Write([]byte("more"))
				require.ErrorIs(t, err, net.ErrClosed)

				r.expectEnd(client, noise(backlog))
				require.NoError(t, client.Close())
				r.mustRun()
				assert.NoError(t, p.err)
			})
		})
	}
}

func TestReplySurvivesAPeerThatIsStillSending(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		reply := noise(300_000)
		p := &probe{onData: func(c *reactor.Conn, data []byte) int {
			_, _ = c.WriteString(reply)
			_ = c.Close()
			return 0
		}}
		client := r.pair(p, tight)
		r.send(client, noise(4*backlog))
		r.expectEnd(client, reply)
		require.NoError(t, client.Close())
		r.mustRun()
		assert.Equal(t, []string{"open", "data", "close"}, p.events)
		assert.NoError(t, p.err)
	})
}

func TestLingeringEndsEvenIfThePeerNeverCloses(t *testing.T) {
	for chatter, want := range map[time.Duration]time.Duration{
		time.Hour:              500 * time.Millisecond,
		110 * time.Millisecond: 2 * time.Second,
	} {
		onVirtualTime(t, func(t *testing.T, r *rig) {
			start, p := time.Now(), new(probe)
			client := r.pair(p, reactor.ConnConfig{})
			r.SetInterval(chatter, func() { _, _ = client.Write([]byte("x")) }).Unref()
			p.write(t, "bye")
			require.NoError(t, p.conn.Close())
			r.mustRun()
			assert.Equal(t, want, time.Since(start))
			assert.NoError(t, p.err)
		})
	}
}

func TestCloseTowardsAPeerThatNeverReadsTimesOutAndSaysSo(t *testing.T) {
	// The smaller one fits in the kernel, which must not pass for delivered.
	for _, size := range []int{100 << 10, backlog} {
		onVirtualTime(t, func(t *testing.T, r *rig) {
			start, p := time.Now(), new(probe)
			client, bystander := r.pair(p, reactor.ConnConfig{}), r.pair(echo(), reactor.ConnConfig{})
			p.write(t, noise(size))
			require.NoError(t, p.conn.Close())
			r.send(bystander, "ping")
			r.expect(bystander, "ping")
			r.until(p.saw("close"))

			assert.InDelta(t, 32, time.Since(start).Seconds(), 2)
			require.ErrorIs(t, p.err, reactor.ErrCloseTimeout)
			require.ErrorIs(t, p.err, os.ErrDeadlineExceeded)
			_, err := r.readAll(client)
			assert.ErrorIs(t, err, syscall.ECONNRESET)
		})
	}
}

func TestCloseWaitsForASlowReaderAsLongAsItProgresses(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		p := new(probe)
		client := r.pair(p, reactor.ConnConfig{WriteBuffer: 1 << 20})
		sent := noise(backlog)
		p.write(t, sent)
		require.NoError(t, p.conn.Close())
		for ; sent != ""; sent = sent[64<<10:] {
			r.pass(25 * time.Second)
			require.LessOrEqual(t, p.conn.Undelivered(), len(sent))
			require.GreaterOrEqual(t, p.conn.Undelivered(), len(sent)-64<<10)
			r.expect(client, sent[:64<<10])
		}
		r.expectEnd(client, "")
		r.mustRun()
		assert.NoError(t, p.err)
	})
}

func TestAbortDropsTheQueueAndResetsThePeer(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		p := new(probe)
		client := r.pair(p, reactor.ConnConfig{})
		p.write(t, "never sent")
		assert.False(t, p.conn.Closed())
		p.conn.Abort(nil)
		assert.True(t, p.conn.Closed())
		assert.Equal(t, []string{"open"}, p.events, "the callback ran inside Abort")
		assert.Zero(t, p.conn.Queued())
		got, err := r.readAll(client)
		assert.Empty(t, got)
		require.ErrorIs(t, err, syscall.ECONNRESET)
		assert.ErrorIs(t, p.err, reactor.ErrAborted)
	})
}

func TestRepeatedClosingMakesOneSystemCallAndOneCallbackWithTheFirstCause(t *testing.T) {
	r := onKernel(t)
	first := errors.New("first")
	closeEveryWay := func(c *reactor.Conn) {
		_ = c.Close()
		c.Abort(first)
		c.Abort(errors.New("second"))
		assert.ErrorIs(t, c.Close(), net.ErrClosed)
	}
	p := &probe{onClose: closeEveryWay, onData: func(c *reactor.Conn, _ []byte) int { closeEveryWay(c); return 0 }}
	client := r.pair(p, reactor.ConnConfig{})
	_, err := io.WriteString(client, "x")
	require.NoError(t, err)
	reset(t, client)
	r.mustRun()
	assert.Equal(t, []string{"open", "data", "close"}, p.events)
	assert.Same(t, first, p.err)
	assert.Equal(t, 1, r.kernel.closes)
}

// adoptAt gives p a connection whose descriptor has the number fd, which must be free.
func (r *rig) adoptAt(fd int, conn net.Conn, p *probe) {
	r.t.Helper()
	sockettest.SkipOnWindows(r.t, "Windows does not promise the lowest free handle")
	for {
		plug := sockettest.Duplicate(r.t, descriptorOf(r.t, conn.(syscall.Conn)))
		if plug >= fd {
			sockettest.Close(plug)
			break
		}
		defer sockettest.Close(plug)
	}
	c, err := r.AdoptConn(conn, p, nil)
	require.NoError(r.t, err)
	require.Equal(r.t, fd, descriptorOf(r.t, c))
}

func TestStaleConnNeverTouchesTheNewOwnerOfItsDescriptor(t *testing.T) {
	r := onKernel(t)
	remote := r.remote()
	client, spare := r.connect(remote.Addr()), r.accept(remote)
	stale := new(probe)
	r.pair(stale, reactor.ConnConfig{})
	raw, err := stale.conn.SyscallConn()
	require.NoError(t, err)
	fd := descriptorOf(t, stale.conn)
	stale.conn.Abort(nil)
	r.adoptAt(fd, spare, echo())
	r.requireIdle()

	before, c := r.kernel.calls(), stale.conn
	_, writeErr := c.WriteString("stale")
	_, rawErr := c.SyscallConn()
	for _, err := range []error{writeErr, rawErr, c.CloseWrite(), c.Close(), raw.Control(func(uintptr) { t.Fail() })} {
		require.ErrorIs(t, err, net.ErrClosed)
	}
	c.PauseRead()
	c.ResumeRead()
	c.SetIdleTimeout(time.Nanosecond)
	c.Abort(nil)
	assert.NotNil(t, c.LocalAddr())
	r.requireIdle()
	assert.Equal(t, before, r.kernel.calls())
	r.send(client, "ping")
	r.expect(client, "ping")
}

func TestEventForAClosedSocketIsNotGivenToItsSuccessor(t *testing.T) {
	r := onKernel(t)
	remote := r.remote()
	r.connect(remote.Addr())
	spare := r.accept(remote)
	probes, successor := []*probe{{}, {}}, new(probe)
	clients := []peer{r.pair(probes[0], reactor.ConnConfig{}), r.pair(probes[1], reactor.ConnConfig{})}
	for i, p := range probes {
		other := probes[1-i].conn
		p.onData = func(_ *reactor.Conn, data []byte) int {
			fd := descriptorOf(t, other)
			other.Abort(nil)
			r.adoptAt(fd, spare, successor)
			return len(data)
		}
		_, err := io.WriteString(clients[i], "x")
		require.NoError(t, err)
		awaitKernel(t, descriptorOf(t, p.conn))
	}
	_, err := r.RunOnce()
	require.NoError(t, err)
	assert.Equal(t, 1, r.kernel.recvs)
	assert.Empty(t, successor.events)
}

func TestSocketThatHasADuplicateLeavesThePollerWhenClosed(t *testing.T) {
	r := onKernel(t)
	p := new(probe)
	client := r.pair(p, reactor.ConnConfig{})
	duplicate := sockettest.Duplicate(t, descriptorOf(t, p.conn))
	defer sockettest.Close(duplicate)
	p.conn.Abort(nil)
	r.send(client, "readable for ever")
	awaitKernel(t, duplicate)
	r.requireIdle()
}

func TestChildProcessInheritsNoDescriptor(t *testing.T) {
	sockettest.SkipOnWindows(t, "it needs a shell and /dev/fd")
	inherited := func() string {
		const list = `i=3; while [ $i -lt 200 ]; do [ -e /dev/fd/$i ] && echo $i; i=$((i+1)); done; true`
		out, err := exec.CommandContext(t.Context(), "sh", "-c", list).Output()
		require.NoError(t, err)
		return string(out)
	}
	before := inherited()
	r := onKernel(t)
	ln := r.listen(nil, newEcho)
	dialed := new(probe)
	r.Dial("tcp", ln.Addr().String(), dialed, nil)
	_, err := r.AdoptConn(r.connect(ln.Addr()), nil, nil)
	require.NoError(t, err)
	r.until(func() bool { return r.Stats().Opened == 4 })
	assert.Equal(t, before, inherited())
}

func TestSocketThatThePollerRefusesIsFreed(t *testing.T) {
	r := onKernel(t)
	remote := r.remote()
	conn := r.connect(remote.Addr())
	before := openDescriptors(t)
	r.kernel.addError = syscall.ENOSPC

	_, listenErr := r.Listen("tcp", "127.0.0.1:0", newEcho, nil)
	_, adoptErr := r.AdoptConn(conn, nil, nil)
	_, watchErr := r.Watch(0, poller.Read, func(poller.Ready) {})
	dialed := new(probe)
	r.Dial("tcp", remote.Addr().String(), dialed, nil)
	r.mustRun()
	for _, err := range []error{listenErr, adoptErr, watchErr, dialed.err} {
		require.ErrorIs(t, err, syscall.ENOSPC)
	}
	assert.Equal(t, before, openDescriptors(t))
}

func TestReplyToAPeerThatHasLeftIsReportedAsLost(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		p := &probe{onEOF: func(c *reactor.Conn) {
			_, _ = c.WriteString("nobody will read this")
			_ = c.Close()
		}}
		require.NoError(t, r.pair(p, reactor.ConnConfig{}).Close())
		r.mustRun()
		if r.kernel == nil || runtime.GOOS != "openbsd" && runtime.GOOS != "dragonfly" { // which cannot tell
			assert.Error(t, p.err)
		}
	})
}

func TestCloseAfterThePeersFINStillWaitsForItToTakeTheOutput(t *testing.T) {
	for _, reads := range []bool{true, false} {
		onVirtualTime(t, func(t *testing.T, r *rig) {
			p, sent := new(probe), noise(100<<10)
			client := r.pair(p, reactor.ConnConfig{})
			p.write(t, sent)
			require.NoError(t, client.CloseWrite())
			r.pass(10 * time.Second)
			require.NotContains(t, p.events, "close")
			if !reads {
				r.mustRun()
				require.ErrorIs(t, p.err, reactor.ErrCloseTimeout)
				return
			}
			r.expectEnd(client, sent)
			r.mustRun()
			assert.NoError(t, p.err)
		})
	}
}
