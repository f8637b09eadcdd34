package reactor_test

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
)

// largeRead is long enough to be forwarded, and arrives in one piece.
var largeRead = noise(20 << 10)

func TestLargeReadIsForwardedOnceWithoutBeingQueued(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		var queued []int
		p := &probe{onData: func(c *reactor.Conn, data []byte) int {
			for range 2 {
				n, err := c.Write(data)
				assert.NoError(t, err)
				assert.Equal(t, len(data), n)
				queued = append(queued, c.Queued())
			}
			clear(data)
			return len(data)
		}}
		client := r.pair(p, reactor.ConnConfig{})
		r.send(client, largeRead)
		r.expect(client, largeRead+largeRead)
		assert.Equal(t, []int{0, len(largeRead)}, queued)
		assert.EqualValues(t, 2*len(largeRead), r.Stats().BytesWritten)
		assert.Zero(t, r.Stats().Queued)
	})
}

func TestForwardedReadDoesNotOvertakeWhatIsQueued(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		client := r.pair(&probe{onData: func(c *reactor.Conn, data []byte) int {
			_, _ = c.WriteString("header")
			_, _ = c.Write(data)
			return len(data)
		}}, reactor.ConnConfig{})
		r.send(client, largeRead)
		r.expect(client, "header"+largeRead)
	})
}

func TestForwardedReadCountsTowardsHighWater(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		p := echo()
		client := r.pair(p, reactor.ConnConfig{HighWater: len(largeRead)})
		r.send(client, largeRead)
		r.expect(client, largeRead)
		r.pass(time.Second)
		assert.Equal(t, []string{"open", "data", "drain"}, p.events)
	})
}

func TestRestOfAForwardedReadIsCopied(t *testing.T) {
	for name, spoil := range map[string]func(*spy){
		"short send": func(s *spy) { s.sendLimit = func() int { return 1000 } },
		"no room":    func(s *spy) { s.sendErrors = []error{syscall.EAGAIN} },
		"no buffers": func(s *spy) { s.sendErrors = []error{syscall.ENOBUFS} },
	} {
		t.Run(name, func(t *testing.T) {
			r := onKernel(t)
			client := r.pair(&probe{onData: func(c *reactor.Conn, data []byte) int {
				_, _ = c.Write(data)
				clear(data)
				return len(data)
			}}, reactor.ConnConfig{})
			spoil(r.kernel)
			r.send(client, largeRead)
			r.expect(client, largeRead)
		})
	}
}

func TestFailureToForwardReachesOnCloseAndLeavesNothingQueued(t *testing.T) {
	r := onKernel(t)
	to := new(probe)
	r.pair(to, reactor.ConnConfig{})
	client := r.pair(&probe{onData: func(_ *reactor.Conn, data []byte) int {
		_, _ = to.conn.Write(data)
		if to.conn.Closed() {
			assert.Zero(t, to.conn.Queued())
		}
		return len(data)
	}}, reactor.ConnConfig{})
	r.kernel.sendErrors = []error{syscall.ECONNRESET}
	r.send(client, largeRead)
	r.until(to.saw("close"))
	assert.ErrorIs(t, to.err, syscall.ECONNRESET)
	assert.Zero(t, r.Stats().Queued)
}

func TestWriteLeavesItsArgumentOnTheStack(t *testing.T) {
	r := onKernel(t)
	p := new(probe)
	r.pair(p, reactor.ConnConfig{})
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		var local [8]byte
		_, _ = p.conn.Write(local[:])
	}))
}

// crowdSpeaks has size clients send a byte each, all of which the loop finds in one poll.
func crowdSpeaks(t *testing.T, r *rig, size int, onData func(from *reactor.Conn, all []*reactor.Conn)) (clients []peer) {
	var all []*reactor.Conn
	for range size {
		p := &probe{onData: func(c *reactor.Conn, data []byte) int {
			onData(c, all)
			return len(data)
		}}
		clients = append(clients, r.pair(p, reactor.ConnConfig{}))
		all = append(all, p.conn)
	}
	for _, client := range clients {
		_, err := io.WriteString(client, "x")
		require.NoError(t, err)
	}
	time.Sleep(time.Second)
	synctest.Wait()
	_, err := r.RunOnce()
	require.NoError(t, err)
	return clients
}

func TestRepliesDoNotWaitForTheEndOfALongPollPhase(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		var served, mostWaiting int64
		crowdSpeaks(t, r, 100, func(from *reactor.Conn, _ []*reactor.Conn) {
			_, _ = from.WriteString("y")
			served, mostWaiting = served+1, max(mostWaiting, r.Stats().Queued)
		})
		assert.EqualValues(t, 100, served)
		assert.EqualValues(t, 32, mostWaiting)
	})
}

func TestBroadcastsOfALongPollPhaseAreJoined(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		clients := crowdSpeaks(t, r, 100, func(_ *reactor.Conn, all []*reactor.Conn) {
			assert.Zero(t, r.Stats().BytesWritten)
			for _, c := range all {
				_, _ = c.WriteString("y")
			}
		})
		r.expect(clients[0], strings.Repeat("y", 100))
	})
}

func TestUnreferencedConnectionLetsRunReturnOnceItsOutputHasLeft(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		p := new(probe)
		client := r.pair(p, reactor.ConnConfig{})
		p.write(t, "last words")
		p.conn.Unref()
		r.mustRun()
		r.expect(client, "last words")
	})
}

func TestUnsentCountsWhatNeverReachedTheKernel(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		name := filepath.Join(t.TempDir(), "file")
		require.NoError(t, os.WriteFile(name, make([]byte, 100_000), 0o600))
		file, err := os.Open(name)
		require.NoError(t, err)
		defer file.Close()

		p := new(probe)
		client := r.pair(p, reactor.ConnConfig{})
		p.write(t, noise(backlog))
		require.NoError(t, p.conn.SendFile(file, 0, 100_000, nil))
		p.write(t, "tail")
		r.pass(time.Second)
		want := backlog + 100_004 - int64(r.Stats().BytesWritten)
		assert.Equal(t, want, p.conn.Unsent())
		reset(t, client)
		r.until(p.saw("close"))
		assert.Equal(t, want, p.conn.Unsent())
	})
}
