package reactor_test

import (
	"crypto/sha256"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/internal/seam"
	"github.com/evloop/evloop/reactor/internal/socket"
	"github.com/evloop/evloop/reactor/internal/socket/sockettest"
	"github.com/evloop/evloop/reactor/reactortest"
)

// patience turns a hang into a failure. No passing test waits for it.
const patience = 30 * time.Second

// A rig is a loop that the test's own goroutine turns, so the test may touch it between turns.
type rig struct {
	*reactor.Loop
	t       *testing.T
	kernel  *spy // nil on virtual time
	steps   []string
	errs    []error // that reached the error handler; a test that expects some takes them
	timeout time.Duration
}

// onKernel returns a rig with real sockets and real time.
func onKernel(t *testing.T, opts ...reactor.Option) *rig {
	t.Helper()
	driver, err := socket.NewDriver()
	require.NoError(t, err)
	r := &rig{t: t, kernel: &spy{Driver: driver}, timeout: patience}
	r.Loop, err = reactor.New(append(r.options(opts), func(_ *reactor.Loop, s *seam.Settings) { s.Driver = r.kernel })...)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, r.Close()) })
	return r
}

// onVirtualTime runs test with a rig whose sockets are in memory.
func onVirtualTime(t *testing.T, test func(*testing.T, *rig), opts ...reactor.Option) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, timeout: 1000 * time.Hour}
		r.Loop = reactortest.New(t, r.options(opts)...)
		test(t, r)
	})
}

// onBoth runs test once on each.
func onBoth(t *testing.T, test func(*testing.T, *rig), opts ...reactor.Option) {
	t.Run("kernel", func(t *testing.T) { test(t, onKernel(t, opts...)) })
	t.Run("virtual", func(t *testing.T) { onVirtualTime(t, test, opts...) })
}

func (r *rig) options(opts []reactor.Option) []reactor.Option {
	r.t.Cleanup(func() { assert.Empty(r.t, r.errs, "errors that the test did not expect") })
	return append([]reactor.Option{reactor.WithErrorHandler(func(err error) { r.errs = append(r.errs, err) })}, opts...)
}

func (r *rig) takeErrors() (errs []error) {
	errs, r.errs = r.errs, nil
	return errs
}

func (r *rig) log(step string) { r.steps = append(r.steps, step) }

func (r *rig) step(step string) func() { return func() { r.log(step) } }

func (r *rig) mustRun() {
	r.t.Helper()
	require.NoError(r.t, r.run())
}

func (r *rig) run() error {
	r.t.Helper()
	watchdog := time.AfterFunc(r.timeout, r.Stop)
	err := r.Run(r.t.Context())
	require.True(r.t, watchdog.Stop(), "Run did not return")
	return err
}

// until turns the loop until done reports true.
func (r *rig) until(done func() bool) {
	r.t.Helper()
	defer r.Hold()()
	var late atomic.Bool
	defer time.AfterFunc(r.timeout, func() { late.Store(true); r.Stop() }).Stop()
	for !done() {
		require.False(r.t, late.Load(), "it never happened")
		_, err := r.RunOnce()
		require.NoError(r.t, err)
	}
}

// background starts fn, which may block. The result turns the loop until fn has returned.
func (r *rig) background(fn func()) (wait func()) {
	finished := false
	go func() {
		defer func() { _ = r.Post(func() { finished = true }) }()
		fn()
	}()
	return func() {
		r.t.Helper()
		r.until(func() bool { return finished })
	}
}

// while turns the loop while fn blocks.
func (r *rig) while(fn func()) {
	r.t.Helper()
	r.background(fn)()
}

func (r *rig) pass(d time.Duration) {
	r.t.Helper()
	passed := false
	r.SetTimeout(d, func() { passed = true })
	r.until(func() bool { return passed })
}

// requireIdle checks that the loop can sleep through to a timer. The kernel may still have
// a few events to give; a loop that spins makes hundreds of turns.
func (r *rig) requireIdle() {
	r.t.Helper()
	before := r.Stats().Iterations
	r.pass(10 * time.Millisecond)
	require.LessOrEqual(r.t, r.Stats().Iterations-before, uint64(8), "the loop is spinning")
}

// A peer is the test's end of a connection.
type peer interface {
	net.Conn
	CloseWrite() error
}

func (r *rig) connect(addr net.Addr) peer {
	r.t.Helper()
	if r.kernel == nil {
		c, err := reactortest.Dial(r.t, addr.Network(), addr.String())
		require.NoError(r.t, err)
		return c
	}
	c, err := net.Dial(addr.Network(), addr.String())
	require.NoError(r.t, err)
	r.t.Cleanup(func() { _ = c.Close() })
	return c.(peer)
}

// remote returns a listener for the loop to dial.
func (r *rig) remote() net.Listener {
	r.t.Helper()
	listen := net.Listen
	if r.kernel == nil {
		listen = func(network, addr string) (net.Listener, error) { return reactortest.Listen(r.t, network, addr) }
	}
	ln, err := listen("tcp", "127.0.0.1:0")
	require.NoError(r.t, err)
	r.t.Cleanup(func() { _ = ln.Close() })
	return ln
}

func (r *rig) accept(ln net.Listener) peer {
	r.t.Helper()
	var (
		c   net.Conn
		err error
	)
	r.while(func() { c, err = ln.Accept() })
	require.NoError(r.t, err)
	r.t.Cleanup(func() { _ = c.Close() })
	return c.(peer)
}

func (r *rig) listen(cfg *reactor.ListenConfig, newHandler func() reactor.Handler) *reactor.Listener {
	r.t.Helper()
	ln, err := r.Listen("tcp", "127.0.0.1:0", newHandler, cfg)
	require.NoError(r.t, err)
	return ln
}

// pair returns the other end of a connection that p has been given.
func (r *rig) pair(p *probe, cfg reactor.ConnConfig) peer {
	r.t.Helper()
	accepted := false
	ln := r.listen(&reactor.ListenConfig{ConnConfig: cfg}, func() reactor.Handler { accepted = true; return p })
	client := r.connect(ln.Addr())
	r.until(func() bool { return accepted })
	require.NoError(r.t, ln.Close())
	return client
}

func (r *rig) send(to io.Writer, data string) {
	r.t.Helper()
	r.while(func() {
		_, err := io.WriteString(to, data)
		assert.NoError(r.t, err)
	})
}

func (r *rig) expect(from io.Reader, want string) {
	r.t.Helper()
	got := make([]byte, len(want))
	var err error
	r.while(func() { _, err = io.ReadFull(from, got) })
	require.NoError(r.t, err)
	requireSame(r.t, want, string(got))
}

func (r *rig) readAll(from io.Reader) (text string, err error) {
	r.t.Helper()
	var data []byte
	r.while(func() { data, err = io.ReadAll(from) })
	return string(data), socket.Portable(err)
}

// expectEnd reads want, and then an orderly end.
func (r *rig) expectEnd(from io.Reader, want string) {
	r.t.Helper()
	got, err := r.readAll(from)
	require.NoError(r.t, err)
	requireSame(r.t, want, got)
}

func reset(t *testing.T, c net.Conn) {
	t.Helper()
	if c, ok := c.(*reactortest.Conn); ok {
		require.NoError(t, c.Reset())
		return
	}
	require.NoError(t, c.(*net.TCPConn).SetLinger(0))
	require.NoError(t, c.Close())
}

// requireSame keeps megabytes out of a failure's message.
func requireSame(t *testing.T, want, got string) {
	t.Helper()
	if len(want)+len(got) < 400 {
		require.Equal(t, want, got)
	} else if want != got {
		require.Failf(t, "the bytes differ", "want %d bytes with sum %x, got %d with %x",
			len(want), sha256.Sum256([]byte(want)), len(got), sha256.Sum256([]byte(got)))
	}
}

// noise returns bytes in which any loss or reordering shows.
func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data)
	return string(data)
}

// tight makes the kernel push back early, so that two megabytes are a backlog.
var tight = reactor.ConnConfig{WriteBuffer: 128 << 10}

const backlog = 2 << 20

func openDescriptors(*testing.T) int { return sockettest.CountOpen() }

func pipe(t *testing.T) (readFD int, w *os.File) {
	t.Helper()
	sockettest.SkipOnWindows(t, "only sockets can be watched on Windows")
	r, w, err := os.Pipe()
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = r.Close(), w.Close() })
	raw, err := r.SyscallConn()
	require.NoError(t, err)
	require.NoError(t, raw.Control(func(fd uintptr) { readFD = int(fd) }))
	return readFD, w
}
