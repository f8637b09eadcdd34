package group

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/internal/socket"
	"github.com/evloop/evloop/reactor/internal/socket/sockettest"
)

func TestLoopsShareTheClients(t *testing.T) {
	inEveryWay(t, func(t *testing.T, r *rig) {
		clients, slack := 20, 0.0
		if r.kernelSpreads && !r.adopts && socket.Spreads(r.network, r.addr, len(r.loops)) {
			clients, slack = 600, 60 // enough for the kernel's hash to be even
		}
		r.listen(echo{}, nil)
		assert.Positive(t, r.Stats().Listeners)
		r.start(t.Context())
		for range clients {
			c := r.dial()
			require.NoError(t, ping(c))
			require.NoError(t, c.Close())
		}
		for _, l := range r.Loops() {
			assert.InDelta(t, clients/2, l.Stats().Opened, slack)
		}
		assert.EqualValues(t, clients, r.Stats().BytesRead)
	})
}

func TestAddressOfAnotherGroupIsInUse(t *testing.T) {
	onTheKernel(t, func(t *testing.T, r *rig) {
		r.listen(echo{}, nil)
		_, err := newRig(t).Listen(r.network, r.addr, always(echo{}), nil)
		assert.ErrorIs(t, err, syscall.EADDRINUSE)
		assert.ErrorContains(t, err, r.addr)
	})
}

func TestWildcardOfAnotherGroupIsInUse(t *testing.T) {
	for _, host := range []string{"", "0.0.0.0"} {
		bound, err := newRig(t).Listen("tcp", host+":0", always(echo{}), nil)
		require.NoError(t, err)
		_, err = newRig(t).Listen("tcp", host+":"+strconv.Itoa(bound.(*net.TCPAddr).Port), always(echo{}), nil)
		assert.ErrorIs(t, err, syscall.EADDRINUSE)
	}
}

func TestAddressCanBeTakenAgainJustAfterARestart(t *testing.T) {
	onTheKernel(t, func(t *testing.T, r *rig) {
		r.listen(echo{}, nil)
		r.start(t.Context())
		r.dialEveryLoop()
		r.Shutdown(0)
		_ = receive(t, r.result)

		_, err := newRig(t).Listen(r.network, r.addr, always(echo{}), nil)
		assert.NoError(t, err)
	})
}

func TestFailedListenLeavesNothingOpen(t *testing.T) {
	onTheKernel(t, func(t *testing.T, r *rig) {
		_, err := r.Listen(r.network, r.addr, always(echo{}), &reactor.ListenConfig{ConnConfig: reactor.ConnConfig{TLS: new(tls.Config)}})
		assert.ErrorContains(t, err, "Certificates")

		// Refuse the last socket, so that the earlier ones have to be closed again.
		sockets, refusal := 1, errors.New("refused by Control")
		if r.kernelSpreads && socket.Spreads(r.network, r.addr, len(r.loops)) {
			sockets = len(r.loops)
		}
		_, err = r.Listen(r.network, r.addr, always(echo{}), &reactor.ListenConfig{Control: func(string, string, syscall.RawConn) error {
			if sockets--; sockets == 0 {
				return refusal
			}
			return nil
		}})
		assert.ErrorIs(t, err, refusal)
		assert.Zero(t, r.Stats().Listeners)
		assert.NoError(t, r.Run(t.Context()), "nothing keeps a loop alive")
	})
}

func TestCloseWithoutARunStopsListening(t *testing.T) {
	inEveryWay(t, func(t *testing.T, r *rig) {
		r.listen(echo{}, nil)
		waiting := r.dial()
		require.NoError(t, r.Close())
		_, err := waiting.Read(make([]byte, 1))
		assert.NotErrorIs(t, err, os.ErrDeadlineExceeded)
		r.requireNotListening()

		_, err = r.Listen(r.network, r.addr, always(echo{}), nil)
		assert.ErrorIs(t, err, reactor.ErrClosed)
	})
}

func TestSingleLoopListensPlainly(t *testing.T) {
	g, err := New(1, nil)
	require.NoError(t, err)
	defer g.Close()
	g.kernelSpreads = false
	_, err = g.Listen("tcp", "127.0.0.1:0", always(echo{}), nil)
	require.NoError(t, err)
	assert.Equal(t, 1, g.loops[0].Stats().Listeners)
}

func TestConfigReachesEveryConnection(t *testing.T) {
	inEveryWay(t, func(t *testing.T, r *rig) {
		r.listen(echo{}, &reactor.ListenConfig{ConnConfig: reactor.ConnConfig{IdleTimeout: time.Millisecond}})
		r.start(t.Context())
		for range 4 {
			_, err := r.dial().Read(make([]byte, 1))
			assert.ErrorIs(t, err, io.EOF)
		}
	})
}

func TestControlRunsOnceForASharedSocketAndHasTheLastWord(t *testing.T) {
	r, calls, noDelay := newDealingRig(t), 0, make(chan int, 2)
	r.listen(callbacks{onShutdown: func(c *reactor.Conn) {
		noDelay <- sockettest.Option(t, sockettest.Descriptor(t, c), syscall.IPPROTO_TCP, syscall.TCP_NODELAY)
		c.Abort(nil)
	}}, &reactor.ListenConfig{Control: func(_, _ string, c syscall.RawConn) error {
		calls++
		return c.Control(func(fd uintptr) { _ = sockettest.SetOption(int(fd), syscall.IPPROTO_TCP, syscall.TCP_NODELAY, 0) })
	}})
	r.start(t.Context())
	require.Len(t, r.dialEveryLoop(), 2)
	r.Shutdown(patience)
	assert.Equal(t, []int{1, 0, 0}, []int{calls, receive(t, noDelay), receive(t, noDelay)})
}

// swapper leaves its connection to another handler, as an upgrade to WebSocket does.
type swapper struct{ reactor.BaseHandler }

func (swapper) OnOpen(c *reactor.Conn) { c.SetHandler(echo{}) }

func TestMaxConnsHoldsForDealtClients(t *testing.T) {
	r := newDealingRig(t)
	r.listen(swapper{}, &reactor.ListenConfig{MaxConns: 1})
	r.start(t.Context())
	admitted := r.dialEveryLoop()
	for range 2 {
		assert.Error(t, ping(r.dial()))
	}
	assert.EqualValues(t, 2, r.Stats().Refused)

	for _, c := range admitted {
		require.NoError(t, c.Close())
	}
	require.Eventually(t, func() bool { return r.Stats().Conns == 0 }, patience, time.Millisecond)
	// A place is free again once OnClose has run, in the close phase of the same turn.
	for _, l := range r.loops {
		passed := make(chan struct{})
		require.NoError(t, l.Post(func() { l.SetTimeout(0, func() { close(passed) }) }))
		receive(t, passed)
	}
	r.dialEveryLoop()
}

func TestBrokenFactoryCostsOneDealtClient(t *testing.T) {
	r := newDealingRig(t)
	bound, err := r.Listen(r.network, r.addr, func(*reactor.Loop) func() reactor.Handler {
		var next reactor.Handler
		return func() (h reactor.Handler) {
			h, next = next, echo{}
			return h
		}
	}, nil)
	require.NoError(t, err)
	r.addr = bound.String()
	r.start(t.Context())
	for range 2 {
		if c, err := net.Dial(r.network, r.addr); err == nil { // the reset may come that soon
			assert.Error(t, ping(c))
			assert.NoError(t, c.Close())
		}
		assert.ErrorContains(t, receive(t, r.reported), "returned nil")
	}
	r.dialEveryLoop()
}

func TestDealerOutlastsTheDescriptorLimit(t *testing.T) {
	sockettest.SkipOnWindows(t, "it has no limit on descriptors to lower")
	const inChild = "GROUP_TEST_OWN_PROCESS"
	if os.Getenv(inChild) == "" {
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), inChild+"=1", "GORACE=atexit_sleep_ms=0")
		output, err := child.CombinedOutput()
		require.NoError(t, err, "%s", output)
		return
	}
	r := newDealingRig(t)
	r.listen(echo{}, nil)
	r.start(t.Context())
	established := r.dialEveryLoop()

	// The client connects while no loop can accept it.
	releases := []func(){stall(t, r.loops[0]), stall(t, r.loops[1])}
	waiting := r.dial()
	sockettest.LimitDescriptors(t, 3)
	for _, release := range releases {
		release()
	}
	assert.ErrorIs(t, receive(t, r.reported), syscall.EMFILE)
	assert.ErrorIs(t, receive(t, r.reported), syscall.EMFILE)
	assert.NoError(t, ping(established[0]))

	sockettest.LimitDescriptors(t, 64)
	assert.NoError(t, ping(waiting))
	assert.Less(t, r.Stats().Iterations, uint64(200), "the dealer was spinning")
}
