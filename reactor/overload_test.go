package reactor_test

import (
	"crypto/tls"
	"net"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/poller"
	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/internal/seam"
	"github.com/evloop/evloop/reactor/internal/socket"
)

// greetAll has clients connect to a TLS listener and shake hands, and returns how many have opened so far.
func (r *rig) greetAll(clients int, server, client *tls.Config) (opened *int) {
	opened = new(int)
	client.CurvePreferences = []tls.CurveID{tls.X25519}
	ln := r.listen(&reactor.ListenConfig{ConnConfig: withTLS(server)}, func() reactor.Handler {
		return &probe{onOpen: func(*reactor.Conn) { *opened++ }}
	})
	for range clients {
		c := tls.Client(r.connect(ln.Addr()), client)
		go func() { _ = c.Handshake() }()
	}
	return opened
}

func TestHandshakesAndAcceptsAreNotTiedToTurns(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		const clients = 100
		server, client := tlsConfigs(t, tls.VersionTLS13)
		opened := r.greetAll(clients, server, client)
		r.OnIdle(func() { time.Sleep(50 * time.Millisecond) })
		r.until(func() bool { return *opened == clients })
		assert.Less(t, r.Stats().Iterations, uint64(8))
	})
}

func TestCallbacksThatWaitLeaveTheProcessorsToOtherHandshakes(t *testing.T) {
	const clients = 60
	for _, processors := range []int{1, 2} {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(processors))
		onBoth(t, func(t *testing.T, r *rig) {
			server, client := tlsConfigs(t, tls.VersionTLS13)
			var waiting sync.WaitGroup
			waiting.Add(clients)
			start := time.Now()
			opened := r.greetAll(clients, &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
				waiting.Done()
				waiting.Wait()
				return server, nil
			}}, client)
			r.until(func() bool { return *opened == clients })
			if r.kernel == nil {
				assert.LessOrEqual(t, time.Since(start), clients*time.Millisecond)
			}
		})
	}
}

func TestBegunHandshakeGoesAheadOfNewOnesWhoseWaitIsNotTheirFault(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		server, client := tlsConfigs(t, tls.VersionTLS13)
		client.CurvePreferences = []tls.CurveID{tls.X25519}
		var begun atomic.Int32
		slow := &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
			begun.Add(1)
			time.Sleep(900 * time.Microsecond) // too short to lose its place
			return server, nil
		}}
		var begunAtOpen []int32
		cfg := reactor.ListenConfig{ConnConfig: reactor.ConnConfig{TLS: slow, HandshakeTimeout: 3 * time.Millisecond}}
		ln := r.listen(&cfg, func() reactor.Handler {
			return &probe{onOpen: func(*reactor.Conn) { begunAtOpen = append(begunAtOpen, begun.Load()) }}
		})
		for range 40 {
			c := tls.Client(r.connect(ln.Addr()), client)
			go func() { _ = c.Handshake() }()
		}
		r.pass(time.Second)
		require.Len(t, begunAtOpen, 40)
		assert.Less(t, begunAtOpen[0], int32(20))
	})
}

func TestBacklogIsTakenBrisklyWhenTheListenerIsNotReportedEveryTurn(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		const busy, waiting = 1100, 300
		ln := r.listen(nil, func() reactor.Handler {
			return &probe{onData: func(*reactor.Conn, []byte) int { time.Sleep(5 * time.Microsecond); return 1 }}
		})
		var talkers []peer
		for len(talkers) < busy {
			talkers = append(talkers, r.connect(ln.Addr()))
			r.until(func() bool { return r.Stats().Conns == len(talkers) })
		}
		for range waiting {
			r.connect(ln.Addr())
		}
		for range 4 {
			for _, c := range talkers {
				_, _ = c.Write([]byte("x"))
			}
			synctest.Wait()
			_, err := r.RunOnce()
			require.NoError(t, err)
		}
		assert.Equal(t, busy+waiting, r.Stats().Conns)
	})
}

func TestSurplusWaitsInTheBacklogUntilThereIsRoom(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		ln := r.listen(&reactor.ListenConfig{MaxConns: 1, SurplusWaits: true}, newEcho)
		first, second := r.connect(ln.Addr()), r.connect(ln.Addr())
		r.send(second, "second")
		r.send(first, "first")
		r.expect(first, "first")
		r.requireIdle()
		require.Equal(t, 1, r.Stats().Conns)
		require.NoError(t, first.Close())
		r.expect(second, "second")
		assert.Zero(t, r.Stats().Refused)
	})
}

// A preempted driver keeps one caller of Wake until the loop has gone back to sleep.
type preempted struct {
	seam.Driver
	next, now atomic.Bool
	asleep    chan struct{}
}

func (d *preempted) Wake() error {
	hold := d.next.Swap(false)
	if hold {
		d.now.Store(true)
	}
	err := d.Driver.Wake()
	if hold {
		<-d.asleep
	}
	return err
}

func (d *preempted) Wait(events []poller.Event, deadline time.Time) (int, error) {
	if d.now.Swap(false) {
		close(d.asleep)
	}
	return d.Driver.Wait(events, deadline)
}

type writeOnly struct{ net.Conn }

func (writeOnly) Read([]byte) (int, error) { return 0, os.ErrDeadlineExceeded }

func TestWaitingHandshakeRunsIfItsPlaceIsFreedAfterTheLoopHasLooked(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	kernel, err := socket.NewDriver()
	require.NoError(t, err)
	d := &preempted{Driver: kernel, asleep: make(chan struct{})}
	l, err := reactor.New(func(_ *reactor.Loop, s *seam.Settings) { s.Driver = d })
	require.NoError(t, err)
	defer l.Close()
	server, client := tlsConfigs(t, tls.VersionTLS13)
	var begun atomic.Int32
	server.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) {
		if first := begun.Add(1) == 1; first {
			d.next.Store(true)
		} else {
			d.next.Store(false)
			l.Stop()
		}
		return nil, nil
	}
	ln, err := l.Listen("tcp", "127.0.0.1:0", newEcho, &reactor.ListenConfig{ConnConfig: reactor.ConnConfig{TLS: server}})
	require.NoError(t, err)
	for range 2 {
		c, err := net.Dial("tcp", ln.Addr().String())
		require.NoError(t, err)
		defer c.Close()
		require.Error(t, tls.Client(writeOnly{c}, client).Handshake(), "it sends its hello, and no more")
	}
	l.SetTimeout(5*time.Second, func() {
		assert.EqualValues(t, 2, begun.Load(), "one was left in the queue")
		l.Stop()
	})
	require.NoError(t, l.Run(t.Context()))
	if d.now.Swap(false) {
		close(d.asleep)
	}
}
