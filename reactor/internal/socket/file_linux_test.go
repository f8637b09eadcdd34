package socket_test

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/internal/socket"
)

// A fileUser collects the input of a file, and how it ended.
type fileUser struct {
	reactor.BaseHandler
	t    *testing.T
	loop *reactor.Loop
	conn *reactor.Conn

	input         bytes.Buffer
	ended, closed bool
	err           error
}

func (u *fileUser) OnData(_ *reactor.Conn, data []byte) int {
	u.input.Write(data)
	return len(data)
}

func (u *fileUser) OnEOF(c *reactor.Conn, _ []byte) {
	u.ended = true
	_ = c.Close()
}

func (u *fileUser) OnClose(_ *reactor.Conn, err error) { u.closed, u.err = true, err }

// adoptFile also checks, at the end of the test, that no descriptor is left.
func adoptFile(t *testing.T, f *os.File) *fileUser {
	descriptors := func() int {
		entries, err := os.ReadDir("/proc/self/fd")
		require.NoError(t, err)
		return len(entries)
	}
	before, u := descriptors(), &fileUser{t: t}
	var err error
	u.loop, err = reactor.New()
	require.NoError(t, err)
	t.Cleanup(func() {
		assert.NoError(t, u.loop.Close())
		assert.LessOrEqual(t, descriptors(), before)
	})
	u.conn, err = u.loop.AdoptFile(f, u, nil)
	require.NoError(t, err)
	return u
}

func (u *fileUser) until(done func() bool) {
	u.t.Helper()
	late := false
	defer u.loop.SetTimeout(30*time.Second, func() { late = true }).Stop()
	for !done() {
		require.False(u.t, late, "it never happened")
		_, err := u.loop.RunOnce()
		require.NoError(u.t, err)
	}
}

func (u *fileUser) untilClosed() error {
	u.t.Helper()
	u.until(func() bool { return u.closed })
	return u.err
}

func (u *fileUser) requireIdle() {
	u.t.Helper()
	before, passed := u.loop.Stats().Iterations, false
	u.loop.SetTimeout(10*time.Millisecond, func() { passed = true })
	u.until(func() bool { return passed })
	require.Less(u.t, u.loop.Stats().Iterations-before, uint64(12), "the loop is spinning")
}

func flagsOf(t *testing.T, f *os.File) (flags int) {
	raw, err := f.SyscallConn()
	require.NoError(t, err)
	require.NoError(t, raw.Control(func(fd uintptr) { flags, err = unix.FcntlInt(fd, unix.F_GETFL, 0) }))
	require.NoError(t, err)
	return flags
}

func megabyte() []byte {
	data := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

// onPipes runs test with a pipe that is non-blocking, one that is blocking as a shell's is,
// and one that turns blocking after it has been adopted. adopt takes the end that the loop is to have.
func onPipes(t *testing.T, test func(t *testing.T, r, w *os.File, adopt func(*os.File) *fileUser)) {
	for _, mode := range []string{"non-blocking", "blocking", "turns blocking"} {
		t.Run(mode, func(t *testing.T) {
			r, w, err := os.Pipe()
			require.NoError(t, err)
			t.Cleanup(func() { _, _ = r.Close(), w.Close() })
			test(t, r, w, func(f *os.File) *fileUser {
				if mode == "blocking" {
					f.Fd()
				}
				before := flagsOf(t, f)
				u := adoptFile(t, f)
				u.requireIdle()
				assert.Equal(t, before, flagsOf(t, f))
				if mode == "turns blocking" {
					f.Fd()
				}
				return u
			})
		})
	}
}

func TestPipeIsReadToItsEnd(t *testing.T) {
	onPipes(t, func(t *testing.T, r, w *os.File, adopt func(*os.File) *fileUser) {
		u := adopt(r)
		require.NoError(t, r.Close())
		require.NoError(t, u.conn.CloseWrite())
		go func() {
			_, _ = w.Write(megabyte())
			_ = w.Close()
		}()
		assert.NoError(t, u.untilClosed())
		assert.True(t, u.ended)
		assert.True(t, bytes.Equal(megabyte(), u.input.Bytes()))
	})
}

func TestPipeThatIsPausedOrClosedLeavesItsInputToOthers(t *testing.T) {
	for name, stop := range map[string]func(*reactor.Conn){
		"paused": (*reactor.Conn).PauseRead,
		"closed": func(c *reactor.Conn) { _ = c.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			onPipes(t, func(t *testing.T, r, w *os.File, adopt func(*os.File) *fileUser) {
				u := adopt(r)
				stop(u.conn)
				_, err := w.WriteString("for the next reader")
				require.NoError(t, err)
				require.NoError(t, w.Close())
				u.requireIdle()
				assert.Equal(t, name == "closed", u.closed)
				left, err := io.ReadAll(r)
				require.NoError(t, err)
				assert.Equal(t, "for the next reader", string(left))
			})
		})
	}
}

func TestFullPipeHoldsOutputBackAndItsReaderSeesTheEnd(t *testing.T) {
	onPipes(t, func(t *testing.T, r, w *os.File, adopt func(*os.File) *fileUser) {
		u := adopt(w)
		require.NoError(t, w.Close())
		u.conn.PauseRead()
		for piece := range bytes.SplitAfterSeq(megabyte(), []byte{0}) {
			_, _ = u.conn.Write(piece)
		}
		require.NoError(t, u.conn.CloseWrite())
		u.requireIdle()
		assert.True(t, u.conn.Full())

		var got []byte
		go func() {
			all, _ := io.ReadAll(r)
			_ = u.loop.Post(func() { got = all })
		}()
		u.until(func() bool { return got != nil })
		assert.True(t, bytes.Equal(megabyte(), got))
		u.conn.ResumeRead()
		assert.NoError(t, u.untilClosed())
	})
}

func TestPipeWhoseReaderHasGoneFailsTheWrite(t *testing.T) {
	onPipes(t, func(t *testing.T, r, w *os.File, adopt func(*os.File) *fileUser) {
		u := adopt(w)
		require.NoError(t, r.Close())
		u.requireIdle()
		_, _ = u.conn.WriteString("lost")
		_ = u.conn.Close()
		assert.ErrorIs(t, u.untilClosed(), syscall.EPIPE)
	})
}

func TestAbortEndsAWriteToAFullPipe(t *testing.T) {
	onPipes(t, func(t *testing.T, _, w *os.File, adopt func(*os.File) *fileUser) {
		u := adopt(w)
		_, _ = u.conn.Write(megabyte())
		u.requireIdle()
		u.conn.Abort(nil)
		assert.ErrorIs(t, u.untilClosed(), reactor.ErrAborted)
	})
}

func TestFIFOWaitsForItsFirstWriter(t *testing.T) {
	path := filepath.Join(t.TempDir(), "fifo")
	require.NoError(t, unix.Mkfifo(path, 0o600))
	f, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	require.NoError(t, err)
	u := adoptFile(t, f)
	require.NoError(t, f.Close())
	u.conn.Expect(time.Millisecond, func() {}) // which reads without being told that there is input
	u.requireIdle()
	require.NoError(t, os.WriteFile(path, []byte("at last"), 0))
	assert.NoError(t, u.untilClosed())
	assert.Equal(t, "at last", u.input.String())
}

func TestFailuresOfFilesReachOnClose(t *testing.T) {
	for _, c := range []struct {
		path string
		flag int
		want error
	}{
		{"/dev/full", os.O_WRONLY, syscall.ENOSPC},
		{"/dev/zero", os.O_RDONLY, syscall.EBADF},
	} {
		f, err := os.OpenFile(c.path, c.flag, 0)
		require.NoError(t, err)
		u := adoptFile(t, f)
		require.NoError(t, f.Close())
		_, _ = u.conn.WriteString("lost")
		assert.ErrorIs(t, u.untilClosed(), c.want)
	}
}

// openTerminal returns both sides of a new pseudo-terminal. The program's side is blocking, as a shell leaves it.
func openTerminal(t *testing.T) (keyboard, program *os.File) {
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	t.Cleanup(func() { _ = keyboard.Close() })
	raw, err := keyboard.SyscallConn()
	require.NoError(t, err)
	var number uint32
	require.NoError(t, raw.Control(func(fd uintptr) {
		require.NoError(t, unix.IoctlSetPointerInt(int(fd), unix.TIOCSPTLCK, 0))
		number, err = unix.IoctlGetUint32(int(fd), unix.TIOCGPTN)
	}))
	require.NoError(t, err)
	fd, err := unix.Open(fmt.Sprint("/dev/pts/", number), unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	require.NoError(t, err)
	program = os.NewFile(uintptr(fd), "terminal")
	t.Cleanup(func() { _ = program.Close() })
	return keyboard, program
}

func TestTerminalGivesLinesUntilControlDAndStaysBlocking(t *testing.T) {
	keyboard, program := openTerminal(t)
	before := flagsOf(t, program)
	u := adoptFile(t, program)
	u.requireIdle()
	_, err := keyboard.WriteString("typed\n\x04next\n")
	require.NoError(t, err)
	assert.NoError(t, u.untilClosed())
	assert.Equal(t, "typed\n", u.input.String())
	assert.Equal(t, before, flagsOf(t, program))

	next := make([]byte, 5)
	_, err = io.ReadFull(program, next)
	require.NoError(t, err)
	assert.Equal(t, "next\n", string(next))
}

func TestControlDEndsANonblockingTerminal(t *testing.T) {
	keyboard, program := openTerminal(t)
	require.NoError(t, unix.SetNonblock(int(program.Fd()), true))
	u := adoptFile(t, program)
	u.requireIdle()
	_, err := keyboard.WriteString("typed\n\x04")
	require.NoError(t, err)
	assert.NoError(t, u.untilClosed())
	assert.Equal(t, "typed\n", u.input.String())
}

func TestTerminalThatPollRefusesIsWaitedForAndLeftAloneAfterClose(t *testing.T) {
	socket.RefusePolls(t)
	keyboard, program := openTerminal(t)
	u := adoptFile(t, program)
	u.requireIdle()
	_, _ = u.conn.WriteString("prompt")
	_, err := keyboard.WriteString("first\n")
	require.NoError(t, err)
	u.until(func() bool { return u.input.String() == "first\n" })
	u.requireIdle()
	require.NoError(t, u.conn.Close())
	require.NoError(t, u.untilClosed())
	require.NoError(t, u.loop.Close())

	_, err = keyboard.WriteString("next\nlast\n")
	require.NoError(t, err)
	next := make([]byte, 5)
	_, err = io.ReadFull(program, next)
	require.NoError(t, err)
	assert.Equal(t, "next\n", string(next))
}

func TestTerminalEndsInOrderWhenItsProgramHasGone(t *testing.T) {
	keyboard, program := openTerminal(t)
	u := adoptFile(t, keyboard)
	_, _ = u.conn.WriteString("echoed")
	u.until(func() bool { return u.input.Len() == len("echoed") })
	require.NoError(t, program.Close())
	assert.NoError(t, u.untilClosed())
	assert.True(t, u.ended)
}

func TestSocketAsAFileCanBeHalfClosed(t *testing.T) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	require.NoError(t, err)
	near, far := os.NewFile(uintptr(pair[0]), "near"), os.NewFile(uintptr(pair[1]), "far")
	defer near.Close()
	u := adoptFile(t, near)
	_, _ = u.conn.WriteString("question")
	require.NoError(t, u.conn.CloseWrite())
	go func() {
		question, _ := io.ReadAll(far)
		_, _ = far.Write(bytes.ToUpper(question))
		_ = far.Close()
	}()
	assert.NoError(t, u.untilClosed())
	assert.Equal(t, "QUESTION", u.input.String())
}

// socketFile returns one end of a TCP connection as a file, as inetd gives it, and the other end.
func socketFile(t *testing.T) (*os.File, net.Conn) {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer ln.Close()
	peer, err := net.Dial("tcp", ln.Addr().String())
	require.NoError(t, err)
	t.Cleanup(func() { _ = peer.Close() })
	accepted, err := ln.Accept()
	require.NoError(t, err)
	defer accepted.Close()
	require.NoError(t, accepted.(*net.TCPConn).SetLinger(300))
	f, err := accepted.(*net.TCPConn).File()
	require.NoError(t, err)
	t.Cleanup(func() { _ = f.Close() })
	return f, peer
}

func TestSocketAsAFileIsResetByAnAbort(t *testing.T) {
	f, peer := socketFile(t)
	u := adoptFile(t, f)
	require.NoError(t, f.Close())
	u.conn.Abort(io.ErrShortWrite)
	require.ErrorIs(t, u.untilClosed(), io.ErrShortWrite)
	_, err := io.ReadAll(peer)
	assert.ErrorIs(t, err, syscall.ECONNRESET)
}

func TestSocketAsAFileDoesNotLinger(t *testing.T) {
	f, _ := socketFile(t)
	u := adoptFile(t, f)
	require.NoError(t, u.conn.Close())
	require.NoError(t, u.untilClosed())
	linger, err := unix.GetsockoptLinger(int(f.Fd()), unix.SOL_SOCKET, unix.SO_LINGER)
	require.NoError(t, err)
	assert.Zero(t, linger.Onoff)
}
