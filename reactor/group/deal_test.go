package group

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
)

// stall stops a loop inside a callback.
func stall(t *testing.T, l *reactor.Loop) (release func()) {
	stalled, released := make(chan struct{}), make(chan struct{})
	require.NoError(t, l.Post(func() {
		close(stalled)
		<-released
	}))
	receive(t, stalled)
	return func() { close(released) }
}

func TestStuckLoopMissesItsTurns(t *testing.T) {
	const turns = 256
	for stuck := range 2 {
		virtually(t, func(t *testing.T, r *rig) {
			r.listen(echo{}, nil)
			r.start(t.Context())
			release := stall(t, r.loops[stuck])
			var clients []net.Conn
			for range 2*turns + 10 {
				clients = append(clients, r.dial())
			}
			synctest.Wait()
			assert.Equal(t, turns+10, r.loops[1-stuck].Stats().Conns)
			release()
			for _, c := range clients {
				require.NoError(t, ping(c))
			}
		})
	}
}

func TestShutdownServesClientsThatAreDealtOrInTheBacklog(t *testing.T) {
	for _, stuck := range [][]int{{0}, {1}, {0, 1}} {
		inEveryWay(t, func(t *testing.T, r *rig) {
			if r.adopts {
				return // the backlog of an adopted socket is left for a successor
			}
			r.listen(stubborn{}, nil)
			r.start(t.Context())
			var releases []func()
			for _, i := range stuck {
				releases = append(releases, stall(t, r.loops[i]))
			}
			var clients []net.Conn
			for range 20 {
				clients = append(clients, r.dial())
			}
			r.Shutdown(patience)
			for _, release := range releases {
				release()
			}
			for _, c := range clients {
				assert.NoError(t, ping(c))
			}
		})
	}
}

func TestLastLoopToCloseTheSocketServesWhoCameMeanwhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newVirtualRigOf(t, 3)
		r.listen(stubborn{}, nil)
		r.start(t.Context())
		release := stall(t, r.loops[2])
		r.Shutdown(patience)
		synctest.Wait()
		late := r.dial()
		release()
		assert.NoError(t, ping(late))
	})
}

func TestAdoptedSocketIsLeftToItsSuccessor(t *testing.T) {
	virtually(t, func(t *testing.T, old *rig) {
		supervisor, err := old.listenAside("tcp", old.addr)
		require.NoError(t, err)
		old.addr = supervisor.Addr().String()
		require.NoError(t, old.AdoptListener(supervisor, always(echo{}), nil))
		old.start(t.Context())
		for _, c := range old.dialEveryLoop() {
			require.NoError(t, c.Close())
		}
		old.Shutdown(patience)
		require.NoError(t, receive(t, old.result))

		waiting, successor := old.dial(), newVirtualRig(t)
		require.NoError(t, successor.AdoptListener(supervisor, always(echo{}), nil))
		successor.start(t.Context())
		assert.NoError(t, ping(waiting))
	})
}

func TestListenerWithNoDescriptorIsRefused(t *testing.T) {
	r := newRig(t)
	ln, err := net.Listen("tcp", r.addr)
	require.NoError(t, err)
	defer ln.Close()
	assert.ErrorIs(t, r.AdoptListener(struct{ net.Listener }{ln}, always(echo{}), nil), errors.ErrUnsupported)
	assert.Zero(t, r.Stats().Listeners)
}

func TestSuccessorsSocketFileIsLeftAlone(t *testing.T) {
	old := newUnixRig(t)
	old.listen(echo{}, nil)
	require.NoError(t, os.Remove(old.addr))
	successor := newRig(t)
	successor.network, successor.addr = old.network, old.addr
	successor.listen(echo{}, nil)
	successor.start(t.Context())
	require.NoError(t, old.Close())
	assert.NoError(t, ping(successor.dial()))
}

func TestSurplusWaitsUntilAnyLoopHasRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newVirtualRigOf(t, 4)
		r.listen(echo{}, &reactor.ListenConfig{MaxConns: 1, SurplusWaits: true})
		r.start(t.Context())
		var clients []net.Conn
		for range 12 {
			clients = append(clients, r.dial())
		}
		for i := 3; i < len(clients)-1; i++ { // the last to be served leaves, so it is always the same loop that has room
			require.NoError(t, ping(clients[i]))
			synctest.Wait()
			for _, l := range r.loops {
				assert.Equal(t, 1, l.Stats().Conns)
			}
			require.NoError(t, clients[i].Close())
		}
		assert.Zero(t, r.Stats().Refused)
	})
}

func TestClientThatWasDealtToALoopThatNeverRunsIsClosed(t *testing.T) {
	virtually(t, func(t *testing.T, r *rig) {
		r.listen(echo{}, nil)
		first, second := r.dial(), r.dial()
		for range 2 {
			_, err := r.loops[0].RunNoWait()
			require.NoError(t, err)
		}
		require.NoError(t, r.Close())
		for _, c := range []net.Conn{first, second} {
			_, err := io.ReadAll(c)
			assert.NotErrorIs(t, err, os.ErrDeadlineExceeded)
		}
	})
}

// choosy echoes, and is evictable once it has been sent an "i".
type choosy struct{ echo }

func (h choosy) OnData(c *reactor.Conn, data []byte) int {
	c.SetEvictable(data[0] == 'i')
	return h.echo.OnData(c, data)
}

func TestNewcomerEvictsAnIdleClientOfAnyLoop(t *testing.T) {
	const loops = 4
	for _, waits := range []bool{false, true} {
		for idle := range loops {
			synctest.Test(t, func(t *testing.T) {
				r := newVirtualRigOf(t, loops)
				r.listen(choosy{}, &reactor.ListenConfig{MaxConns: 1, SurplusWaits: waits})
				r.start(t.Context())
				ask := func(text string) net.Conn {
					c, err := r.connect(r.network, r.addr)
					require.NoError(t, err)
					t.Cleanup(func() { _ = c.Close() })
					require.NoError(t, c.SetDeadline(time.Now().Add(patience)))
					_, err = io.WriteString(c, text)
					require.NoError(t, err)
					_, err = c.Read([]byte{0})
					require.NoError(t, err)
					return c
				}
				var clients []net.Conn
				for i := range loops {
					clients = append(clients, ask(map[bool]string{true: "i", false: "b"}[i == idle]))
				}
				ask("b")
				_, err := clients[idle].Read([]byte{0})
				assert.ErrorIs(t, err, io.EOF)
				assert.Equal(t, loops, r.Stats().Conns)
			})
		}
	}
}
