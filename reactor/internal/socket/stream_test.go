package socket

import (
	"io"
	"net"
	"runtime"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/poller"
	"github.com/evloop/evloop/reactor/internal/seam"
	"github.com/evloop/evloop/reactor/internal/socket/sockettest"
)

func TestReplyThatMeetsAResetStaysUndelivered(t *testing.T) {
	onEveryPlatform(t, func(t *testing.T, r rig) {
		fd, peer := r.pair()
		r.send(fd, "received")
		_, err := io.ReadFull(peer, make([]byte, len("received")))
		require.NoError(t, err)
		require.NoError(t, peer.Close())
		r.expect(fd, "")

		r.send(fd, "lost")
		r.await(fd, 0)
		assert.Equal(t, len("lost"), r.Undelivered(fd))
		assert.Error(t, r.PendingError(fd), "looking must not use the error up")
		assert.Equal(t, len("lost"), r.Undelivered(fd))
	})
}

func TestReplyThatAHalfClosedPeerHasIsDelivered(t *testing.T) {
	onEveryPlatform(t, func(t *testing.T, r rig) {
		fd, peer := r.pair()
		require.NoError(t, peer.CloseWrite())
		r.expect(fd, "")
		r.send(fd, "reply")
		require.NoError(t, r.ShutdownWrite(fd))
		_, err := io.ReadAll(peer)
		require.NoError(t, err)
		r.eventually("the acknowledgement", func() bool { return r.Undelivered(fd) == 0 })
		assert.NoError(t, r.PendingError(fd))
	})
}

func TestResetAfterBothFINsIsAnError(t *testing.T) {
	onEveryPlatform(t, func(t *testing.T, r rig) {
		fd, peer := r.pair()
		require.NoError(t, peer.CloseWrite())
		r.expect(fd, "")
		r.fill(fd)
		require.NoError(t, r.ShutdownWrite(fd))
		require.NoError(t, r.PendingError(fd))

		r.reset(peer)
		var err error
		r.eventually("the error", func() bool { err = r.PendingError(fd); return err != nil })
		assert.ErrorIs(t, err, syscall.ECONNRESET)
		assert.Positive(t, r.Undelivered(fd))
	})
}

func TestInputThatCameBeforeAResetIsReadBeforeTheError(t *testing.T) {
	onEveryPlatform(t, func(t *testing.T, r rig) {
		fd, peer := r.pair()
		r.fill(fd)
		_, err := io.WriteString(peer, "last words")
		require.NoError(t, err)
		r.await(fd, poller.Read)
		r.reset(peer)
		r.await(fd, 0)
		assert.Positive(t, r.Undelivered(fd))

		got, err := r.receive(fd)
		if runtime.GOOS != "windows" || err == nil { // Windows itself discards it
			assert.Equal(t, "last words", got)
			_, err = r.receive(fd)
		}
		assert.ErrorIs(t, err, syscall.ECONNRESET, "a reset must not pass for the end of the input")
	})
}

func TestNewOwnerOfADescriptorInheritsNoFailure(t *testing.T) {
	onEveryPlatform(t, func(t *testing.T, r rig) {
		listener, addr := r.listen("tcp", anyPort, new(seam.SocketOptions))
		first, _ := r.dial(addr), r.dial(addr)
		fd := r.accept(listener)
		r.fill(fd)
		r.reset(first)
		r.await(fd, 0)
		require.Positive(t, r.Undelivered(fd))
		r.CloseSocket(fd, false)

		fd = r.own(r.accept(listener))
		assert.Zero(t, r.Undelivered(fd))
		assert.NoError(t, r.PendingError(fd))
	})
}

func TestLingerDoesNotBlockACloseOrLoseOutput(t *testing.T) {
	linger := func(fd int) error { return sockettest.SetLinger(fd, 300) }
	connected := func(r rig, opts *seam.SocketOptions) (int, net.Conn) {
		ln := r.foreignListener("tcp", anyPort)
		fd, err := r.Connect(ln.Addr(), opts)
		require.NoError(r.t, err)
		peer, err := ln.Accept()
		require.NoError(r.t, err)
		r.t.Cleanup(func() { _ = peer.Close() })
		r.await(fd, poller.Write)
		return fd, peer
	}
	for name, open := range map[string]func(rig) (fd int, peer net.Conn){
		"a listener's Control": func(r rig) (int, net.Conn) {
			listener, addr := r.listen("tcp", anyPort, controlled(linger))
			peer := r.dial(addr)
			return r.accept(listener), peer
		},
		"an adopted listener": func(r rig) (int, net.Conn) {
			ln := r.foreignListener("tcp", anyPort)
			listener := r.adoptListener(ln, new(seam.SocketOptions))
			require.NoError(r.t, linger(sockettest.Descriptor(r.t, ln.(syscall.Conn))))
			peer := r.dial(ln.Addr())
			return r.accept(listener), peer
		},
		"a dial's Control": func(r rig) (int, net.Conn) { return connected(r, controlled(linger)) },
		"SyscallConn": func(r rig) (int, net.Conn) {
			fd, peer := connected(r, new(seam.SocketOptions))
			require.NoError(r.t, controlled(linger).Control("", "", r.RawConn(fd)))
			return fd, peer
		},
		"an adopted connection": func(r rig) (int, net.Conn) {
			ln := r.foreignListener("tcp", anyPort)
			peer := r.dial(ln.Addr())
			original, err := ln.Accept()
			require.NoError(r.t, err)
			defer original.Close()
			require.NoError(r.t, original.(*net.TCPConn).SetLinger(300))
			fd, err := r.Adopt(original.(syscall.Conn), new(seam.SocketOptions))
			require.NoError(r.t, err)
			return fd, peer
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, host)
			fd, peer := open(r)
			sent := r.fill(fd)
			require.False(t, !r.state(fd).exposed && lingers(fd), "the close would block")
			r.promptly(func() { r.CloseSocket(fd, false) })
			got, err := io.Copy(io.Discard, peer)
			require.NoError(t, err)
			assert.EqualValues(t, sent, got)
		})
	}
}

func TestLingerOfZeroStillResets(t *testing.T) {
	r := newRig(t, host)
	listener, addr := r.listen("tcp", anyPort, new(seam.SocketOptions))
	peer, fd := r.dial(addr), r.accept(listener)
	require.NoError(t, r.RawConn(fd).Control(func(fd uintptr) { require.NoError(t, sockettest.SetLinger(int(fd), 0)) }))
	r.CloseSocket(fd, false)
	_, err := io.ReadAll(peer)
	assert.ErrorIs(t, Portable(err), syscall.ECONNRESET)
}

func TestConnectionThatWasMadeBlockingCannotBlockUs(t *testing.T) {
	r := newRig(t, host)
	fd, _ := r.pair()
	makeBlocking := func() { require.NoError(t, controlled(sockettest.SetBlocking).Control("", "", r.RawConn(fd))) }

	makeBlocking()
	r.promptly(func() {
		_, err := r.Recv(fd, make([]byte, 1))
		assert.ErrorIs(t, err, syscall.EAGAIN)
	})
	makeBlocking()
	r.promptly(func() { r.fill(fd) })
	makeBlocking()
	r.promptly(func() {
		for chunk, err := make([]byte, 64<<10), error(nil); err == nil; {
			_, err = r.Send(fd, chunk)
		}
	})
}

func TestTransfersAllocateNothing(t *testing.T) {
	if raceDetector {
		t.Skip("the race detector allocates")
	}
	r := newRig(t, host)
	fd, peer := r.pair()
	buffers, buf := make([][]byte, seam.MaxBuffers), make([]byte, 1<<10)
	for i := range buffers {
		buffers[i] = []byte{byte(i)}
	}
	assert.Zero(t, testing.AllocsPerRun(3, func() {
		if n, err := r.SendBuffers(fd, buffers); n != len(buffers) {
			t.Errorf("sent %d: %v", n, err)
		}
		_, _ = r.Send(fd, buf)
	}))
	_, err := io.ReadFull(peer, buf[:len(buffers)])
	require.NoError(t, err)
	for i, b := range buffers {
		assert.Equal(t, b[0], buf[i])
	}
}
