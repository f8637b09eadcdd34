package poller

import (
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// patience bounds a wait for something that must happen.
const patience = 10 * time.Second

// subject is the contract that every back end keeps.
type subject interface {
	Add(fd int, t Token, i Interest) error
	Modify(fd int, t Token, i Interest) error
	Remove(fd int) error
	Poll(events []Event) (int, error)
	Wait(events []Event, deadline time.Time) (int, error)
	Wake() error
	Close() error
}

// backends has this system's own. Linux adds kqueue over a stand-in.
var backends = map[string]func() (subject, error){
	"native": func() (subject, error) { return New() },
}

// A rig is one back end under test.
type rig struct {
	subject
	t *testing.T
}

func onEveryBackend(t *testing.T, test func(*testing.T, rig)) {
	for name, open := range backends {
		t.Run(name, func(t *testing.T) {
			p, err := open()
			require.NoError(t, err)
			defer func() { require.NoError(t, p.Close()) }()
			test(t, rig{p, t})
		})
	}
}

func (r rig) add(fd int, t Token, i Interest) {
	r.t.Helper()
	require.NoError(r.t, r.Add(fd, t, i))
}

func (r rig) modify(fd int, t Token, i Interest) {
	r.t.Helper()
	require.NoError(r.t, r.Modify(fd, t, i))
}

func (r rig) poll() []Event {
	r.t.Helper()
	events := make([]Event, 16)
	n, err := r.Poll(events)
	require.NoError(r.t, err)
	return events[:n]
}

func (r rig) waitUntil(deadline time.Time) []Event {
	r.t.Helper()
	events := make([]Event, 16)
	n, err := r.Wait(events, deadline)
	require.NoError(r.t, err)
	return events[:n]
}

// next waits for exactly one event.
func (r rig) next() Event {
	r.t.Helper()
	events := r.waitUntil(time.Now().Add(patience))
	require.Len(r.t, events, 1)
	return events[0]
}

// requireQuiet checks that nothing ends a wait before its deadline.
func (r rig) requireQuiet() {
	r.t.Helper()
	deadline := time.Now().Add(2 * time.Millisecond)
	require.Empty(r.t, r.waitUntil(deadline))
	require.False(r.t, time.Now().Before(deadline), "the wait ended early")
}

// requireWoken checks that a wait ends with no event, and not for its deadline.
func (r rig) requireWoken() {
	r.t.Helper()
	deadline := time.Now().Add(patience)
	require.Empty(r.t, r.waitUntil(deadline))
	require.True(r.t, time.Now().Before(deadline), "the wake-up was lost")
}

// An end is a non-blocking descriptor that is closed once, at the latest with its test.
type end struct {
	t  *testing.T
	fd int
}

func own(t *testing.T, fd int) *end {
	e := &end{t, fd}
	t.Cleanup(e.close)
	require.NoError(t, setNonblocking(fd))
	return e
}

func (e *end) close() {
	if e.fd >= 0 {
		require.NoError(e.t, closeDescriptor(e.fd))
		e.fd = -1
	}
}

func (e *end) reset() {
	require.NoError(e.t, syscall.SetsockoptLinger(handle(e.fd), syscall.SOL_SOCKET, syscall.SO_LINGER, &syscall.Linger{Onoff: 1}))
	e.close()
}

func (e *end) closeWrite() { require.NoError(e.t, syscall.Shutdown(handle(e.fd), syscall.SHUT_WR)) }

func (e *end) send(s string) {
	_, err := write(e.fd, []byte(s))
	require.NoError(e.t, err)
}

func (e *end) receive() string {
	buf := make([]byte, 64)
	n, err := read(e.fd, buf)
	require.NoError(e.t, err)
	return string(buf[:n])
}

// fill writes until the kernel takes no more.
func (e *end) fill() {
	for chunk := make([]byte, 4096); ; {
		if _, err := write(e.fd, chunk); err != nil {
			require.ErrorIs(e.t, err, errWouldBlock)
			return
		}
	}
}

// drain reads all that there is.
func (e *end) drain() {
	for chunk := make([]byte, 4096); ; {
		if _, err := read(e.fd, chunk); err != nil {
			require.ErrorIs(e.t, err, errWouldBlock)
			return
		}
	}
}

func tcpPair(t *testing.T) (ours, peer *end) {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer ln.Close()
	detach := func(c net.Conn, err error) *end {
		require.NoError(t, err)
		defer c.Close()
		raw, err := c.(*net.TCPConn).SyscallConn()
		require.NoError(t, err)
		var fd int
		require.NoError(t, raw.Control(func(original uintptr) { fd, err = duplicate(int(original)) }))
		require.NoError(t, err)
		return own(t, fd)
	}
	peer = detach(net.Dial("tcp", ln.Addr().String()))
	return detach(ln.Accept()), peer
}
