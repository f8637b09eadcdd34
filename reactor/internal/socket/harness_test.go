package socket

import (
	"errors"
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/poller"
	"github.com/evloop/evloop/reactor/internal/seam"
	"github.com/evloop/evloop/reactor/internal/socket/sockettest"
)

// patience turns a hang into a failure.
const patience = 10 * time.Second

// platforms has this system's own. Linux adds the stand-ins for others.
var platforms = map[string]platform{"native": host}

// A rig is a Driver under test.
type rig struct {
	*Driver
	t *testing.T
}

func newRig(t *testing.T, p platform) rig {
	d, err := NewDriver()
	require.NoError(t, err)
	d.platform = p
	t.Cleanup(func() { require.NoError(t, d.Close()) })
	return rig{d, t}
}

func onEveryPlatform(t *testing.T, test func(*testing.T, rig)) {
	for name, p := range platforms {
		t.Run(name, func(t *testing.T) { test(t, newRig(t, p)) })
	}
}

// await waits for the poller to report fd.
func (r rig) await(fd int, i poller.Interest) {
	r.t.Helper()
	require.NoError(r.t, r.Add(fd, 1, i))
	n, err := r.Wait(make([]poller.Event, 1), time.Now().Add(patience))
	require.NoError(r.t, errors.Join(err, r.Remove(fd)))
	require.Equal(r.t, 1, n, "it never became ready")
}

// eventually is for what the kernel does not announce.
func (r rig) eventually(what string, done func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(time.Millisecond) {
		require.True(r.t, time.Now().Before(deadline), "waiting for %s", what)
	}
}

// promptly fails if call blocks. The cleanups of the test's peers then release it.
func (r rig) promptly(call func()) {
	r.t.Helper()
	returned := make(chan struct{})
	go func() {
		defer close(returned)
		call()
	}()
	select {
	case <-returned:
	case <-time.After(patience):
		require.FailNow(r.t, "the call blocked")
	}
}

func (r rig) listen(network, addr string, opts *seam.SocketOptions) (int, net.Addr) {
	r.t.Helper()
	fd, bound, err := r.Listen(network, addr, opts)
	require.NoError(r.t, err)
	r.t.Cleanup(func() { r.CloseListener(fd) })
	return fd, bound
}

// foreignListener returns one of package net.
func (r rig) foreignListener(network, addr string) net.Listener {
	r.t.Helper()
	ln, err := net.Listen(network, addr)
	require.NoError(r.t, err)
	r.t.Cleanup(func() { _ = ln.Close() })
	return ln
}

func (r rig) adoptListener(ln net.Listener, opts *seam.SocketOptions) int {
	r.t.Helper()
	fd, err := r.Adopt(ln.(syscall.Conn), opts)
	require.NoError(r.t, err)
	r.t.Cleanup(func() { r.CloseListener(fd) })
	return fd
}

func (r rig) dial(addr net.Addr) net.Conn {
	r.t.Helper()
	c, err := net.Dial(addr.Network(), addr.String())
	require.NoError(r.t, err)
	r.t.Cleanup(func() { _ = c.Close() })
	require.NoError(r.t, c.SetDeadline(time.Now().Add(patience)))
	return c
}

// accept returns a socket that the caller must close, or give to own.
func (r rig) accept(listener int) int {
	r.t.Helper()
	r.await(listener, poller.Read)
	fd, _, err := r.Accept(listener, nil)
	require.NoError(r.t, err)
	return fd
}

func (r rig) own(fd int) int {
	r.t.Cleanup(func() { r.CloseSocket(fd, true) })
	return fd
}

func (r rig) pair() (fd int, peer *net.TCPConn) {
	r.t.Helper()
	listener, addr := r.listen("tcp", anyPort, &seam.SocketOptions{WriteBuffer: 200 << 10})
	peer = r.dial(addr).(*net.TCPConn)
	require.NoError(r.t, peer.SetReadBuffer(32<<10)) // so that most of a fill stays undelivered
	return r.own(r.accept(listener)), peer
}

func (r rig) send(fd int, text string) {
	r.t.Helper()
	n, err := r.Send(fd, []byte(text))
	require.NoError(r.t, err)
	require.Equal(r.t, len(text), n)
}

// fill sends until the socket takes no more, and returns how much that was.
func (r rig) fill(fd int) (sent int) {
	for chunk := make([]byte, 32<<10); ; {
		n, err := r.SendBuffers(fd, [][]byte{chunk, chunk})
		if sent += n; err != nil {
			require.ErrorIs(r.t, err, syscall.EAGAIN)
			return sent
		}
	}
}

func (r rig) receive(fd int) (string, error) {
	r.t.Helper()
	r.await(fd, poller.Read)
	buf := make([]byte, 64)
	n, err := r.Recv(fd, buf)
	return string(buf[:n]), err
}

func (r rig) expect(fd int, want string) {
	r.t.Helper()
	got, err := r.receive(fd)
	require.NoError(r.t, err)
	require.Equal(r.t, want, got)
}

func (r rig) read(fd int, o option) int { return sockettest.Option(r.t, fd, o.level, o.name) }

func (r rig) reset(peer net.Conn) {
	require.NoError(r.t, errors.Join(peer.(*net.TCPConn).SetLinger(0), peer.Close()))
}

const anyPort = "127.0.0.1:0"

// controlled returns options whose Control runs fn.
func controlled(fn func(fd int) error) *seam.SocketOptions {
	return &seam.SocketOptions{Control: func(_, _ string, c syscall.RawConn) (err error) {
		_ = c.Control(func(fd uintptr) { err = fn(int(fd)) })
		return err
	}}
}

// inSocketDir lets the test use short paths, also on systems whose temporary directory is deep.
func inSocketDir(t *testing.T) {
	sockettest.NeedUnixSockets(t)
	t.Chdir(t.TempDir())
}
