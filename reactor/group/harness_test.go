package group

import (
	"context"
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/internal/socket/sockettest"
	"github.com/evloop/evloop/reactor/reactortest"
)

const patience = 10 * time.Second

type echo struct{ reactor.BaseHandler }

func (echo) OnData(c *reactor.Conn, data []byte) int {
	_, _ = c.Write(data)
	return len(data)
}

func always(h reactor.Handler) func(*reactor.Loop) func() reactor.Handler {
	return func(*reactor.Loop) func() reactor.Handler { return func() reactor.Handler { return h } }
}

// A rig is a group of two loops, and a way for it to listen.
type rig struct {
	*Group
	t             *testing.T
	network, addr string
	reported      chan error
	result        chan error
	adopts        bool
	// These are net.Dial and net.Listen on the group's network.
	connect     func(network, addr string) (net.Conn, error)
	listenAside func(network, addr string) (net.Listener, error)
}

func newRig(t *testing.T) *rig { return newRigOf(t, 2) }

func newRigOf(t *testing.T, loops int, options ...reactor.Option) *rig {
	r := &rig{t: t, network: "tcp", addr: "127.0.0.1:0", reported: make(chan error, 100), result: make(chan error, 1)}
	r.connect, r.listenAside = net.Dial, net.Listen
	options = append(options, reactor.WithGoroutineCheck(), reactor.WithErrorHandler(func(err error) { r.reported <- err }))
	var err error
	r.Group, err = New(loops, func(int) []reactor.Option { return options })
	require.NoError(t, err)
	t.Cleanup(func() {
		assert.NoError(t, r.Close())
		assert.Empty(t, r.reported)
	})
	return r
}

func newVirtualRig(t *testing.T) *rig { return newVirtualRigOf(t, 2) }

func newVirtualRigOf(t *testing.T, loops int) *rig {
	r := newRigOf(t, loops, reactortest.Option(t))
	r.connect = func(network, addr string) (net.Conn, error) { return reactortest.Dial(t, network, addr) }
	r.listenAside = func(network, addr string) (net.Listener, error) { return reactortest.Listen(t, network, addr) }
	return r
}

func newAdoptingRig(t *testing.T) *rig {
	r := newRig(t)
	r.adopts = true
	return r
}

func newDealingRig(t *testing.T) *rig {
	r := newRig(t)
	r.kernelSpreads = false
	return r
}

func newUnixRig(t *testing.T) *rig {
	sockettest.NeedUnixSockets(t)
	dir, err := os.MkdirTemp("", "group") // t.TempDir can be too long for a socket
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.Remove(dir), "the socket's file must be gone") })
	r := newRig(t)
	r.network, r.addr = "unix", filepath.Join(dir, "socket")
	return r
}

func onTheKernel(t *testing.T, test func(*testing.T, *rig)) {
	for name, open := range map[string]func(*testing.T) *rig{"native": newRig, "dealt": newDealingRig, "unix": newUnixRig, "adopted": newAdoptingRig} {
		t.Run(name, func(t *testing.T) { test(t, open(t)) })
	}
}

func inEveryWay(t *testing.T, test func(*testing.T, *rig)) {
	onTheKernel(t, test)
	t.Run("virtual", func(t *testing.T) { virtually(t, test) })
}

func (r *rig) listen(h reactor.Handler, cfg *reactor.ListenConfig) {
	if r.adopts {
		ln, err := r.listenAside(r.network, r.addr)
		require.NoError(r.t, err)
		defer ln.Close()
		require.NoError(r.t, r.AdoptListener(ln, always(h), cfg))
		r.addr = ln.Addr().String()
		return
	}
	bound, err := r.Listen(r.network, r.addr, always(h), cfg)
	require.NoError(r.t, err)
	r.addr = bound.String()
}

// start runs the group until ctx is cancelled or the test ends.
func (r *rig) start(ctx context.Context) {
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		r.result <- r.Run(ctx)
	}()
	r.t.Cleanup(func() {
		r.Shutdown(0)
		<-ended
	})
}

func receive[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		t.Fatal("nothing came")
	}
	return value
}

func (r *rig) dial() net.Conn {
	c, err := r.connect(r.network, r.addr)
	require.NoError(r.t, err)
	require.NoError(r.t, c.SetDeadline(time.Now().Add(patience)))
	r.t.Cleanup(func() { _ = c.Close() })
	return c
}

func ping(c net.Conn) error {
	if _, err := c.Write([]byte{1}); err != nil {
		return err
	}
	_, err := io.ReadFull(c, make([]byte, 1))
	return err
}

// dialEveryLoop returns clients that have been served, at least one by each loop.
func (r *rig) dialEveryLoop() (clients []net.Conn) {
	for r.loops[0].Stats().Conns == 0 || r.loops[1].Stats().Conns == 0 {
		require.Less(r.t, len(clients), 64, "one loop gets every client")
		clients = append(clients, r.dial())
		require.NoError(r.t, ping(clients[len(clients)-1]))
	}
	return clients
}

func (r *rig) requireNotListening() {
	r.t.Helper()
	_, err := r.connect(r.network, r.addr)
	require.Error(r.t, err)
	require.Zero(r.t, r.Stats().Listeners)
}
