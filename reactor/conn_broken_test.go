package reactor_test

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/internal/socket"
)

// A link is the test's end of a connection, plain or with TLS.
type link struct {
	net.Conn
	socket peer
}

// overBoth runs test on the kernel and on virtual time, plain and with TLS. Its connect returns once p is open.
func overBoth(t *testing.T, test func(t *testing.T, r *rig, connect func(*probe, reactor.ConnConfig) link), opts ...reactor.Option) {
	for _, secured := range []bool{false, true} {
		t.Run(fmt.Sprint("tls=", secured), func(t *testing.T) {
			onBoth(t, func(t *testing.T, r *rig) {
				test(t, r, func(p *probe, cfg reactor.ConnConfig) link {
					if !secured {
						client := r.pair(p, cfg)
						return link{client, client}
					}
					client, w := r.secure(role{false, tls.VersionTLS13}, p, cfg)
					r.shakeHands(client, p)
					return link{client, w.peer}
				})
			}, opts...)
		})
	}
}

func TestInputOfAPausedConnectionOutlivesAReset(t *testing.T) {
	overBoth(t, func(t *testing.T, r *rig, connect func(*probe, reactor.ConnConfig) link) {
		p, sent := &probe{onOpen: (*reactor.Conn).PauseRead}, noise(30_000)
		client := connect(p, reactor.ConnConfig{MaxUnconsumed: 100})
		r.send(client, sent)
		r.requireIdle()
		reset(t, client.socket)
		r.until(p.saw("broken"))
		r.requireIdle()
		if r.kernel == nil {
			r.pass(time.Hour)
		}
		require.True(t, p.conn.Closed())

		p.conn.ResumeRead()
		r.mustRun()
		requireSame(t, sent, p.consumed.String())
		assert.Equal(t, []string{"open", "broken", "data", "close"}, p.events)
		assert.ErrorIs(t, p.err, syscall.ECONNRESET)
		assert.Zero(t, r.Stats().Held)
	})
}

func TestPausedConnectionWithNothingToDeliverClosesAtItsReset(t *testing.T) {
	overBoth(t, func(t *testing.T, r *rig, connect func(*probe, reactor.ConnConfig) link) {
		p := &probe{onOpen: (*reactor.Conn).PauseRead}
		reset(t, connect(p, reactor.ConnConfig{}).socket)
		r.mustRun()
		assert.Equal(t, []string{"open", "close"}, p.events)
		assert.Error(t, p.err)
	})
}

func TestHandlerThatPausesForEachReplyGetsAllOfAClientThatLeft(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		sent := strings.Repeat("event\n", 100)
		p := &probe{onData: func(c *reactor.Conn, data []byte) int {
			n := bytes.IndexByte(data, '\n') + 1
			if n > 0 {
				c.PauseRead()
				r.SetTimeout(0, func() { _, _ = c.WriteString("ok\n"); c.ResumeRead() })
			}
			return n
		}}
		client := r.pair(p, reactor.ConnConfig{})
		_, err := io.WriteString(client, sent+"no ending")
		require.NoError(t, errors.Join(err, client.Close()))
		r.mustRun()
		assert.Equal(t, sent, p.consumed.String())
		assert.Error(t, p.err)
		if r.kernel == nil { // whether the client had finished first, not every kernel says
			assert.Equal(t, "no ending", p.rest)
		}
	})
}

func TestHandlerThatWaitsForADrainIsReleasedByAReset(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		block := noise(100_000)
		p := &probe{onDrain: (*reactor.Conn).ResumeRead, onData: func(c *reactor.Conn, _ []byte) int {
			for range 40 {
				_, _ = c.WriteString(block)
			}
			for !c.Full() { // must end, though every write fails
				_, _ = c.WriteString(block)
			}
			c.PauseRead()
			return 1
		}}
		client := r.pair(p, reactor.ConnConfig{WriteBuffer: 64 << 10, NoAutoPause: true})
		r.send(client, "abcd")
		r.until(p.has("a"))
		reset(t, client)
		r.mustRun()
		assert.Equal(t, "abcd", p.consumed.String())
		assert.Zero(t, r.Stats().Queued)
	})
}

func TestWriterThatNeverResumesIsClosedSomeTimeAfterLosingOutput(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		p := &probe{onOpen: (*reactor.Conn).PauseRead}
		client := r.pair(p, reactor.ConnConfig{})
		r.SetInterval(time.Second, func() { _, _ = p.conn.WriteString("news") }).Unref()
		r.send(client, "never wanted")
		reset(t, client)
		start := time.Now()
		r.mustRun()
		assert.Equal(t, 31*time.Second, time.Since(start))
		assert.Equal(t, []string{"open", "broken", "timeout", "close"}, p.events)
		assert.ErrorIs(t, p.err, syscall.ECONNRESET)
	})
}

func TestInputBeforeABrokenRecordIsDeliveredToAPausedHandler(t *testing.T) {
	for _, ending := range []string{"\x17\x03\x03\x00\x20" + noise(32), "\x17\x03\x03\x00\x20 cut"} {
		onVirtualTime(t, func(t *testing.T, r *rig) {
			p := &probe{onData: func(c *reactor.Conn, data []byte) int {
				r.SetTimeout(time.Second, c.ResumeRead)
				return oneByteThenPause(c, data)
			}}
			client, w := r.secure(role{false, tls.VersionTLS13}, p, reactor.ConnConfig{})
			r.shakeHands(client, p)
			w.write = func(record []byte) (int, error) {
				_, err := io.WriteString(w.peer, string(record)+ending)
				return len(record), errors.Join(err, w.CloseWrite())
			}
			r.send(client, "whole")
			r.mustRun()
			assert.Equal(t, "whole", p.consumed.String())
			assert.NotContains(t, p.events, "eof")
			assert.Error(t, p.err)
		})
	}
}

func TestResetCostsNoLookUpAndNoLinger(t *testing.T) {
	r, p := onKernel(t), new(probe)
	client := r.pair(p, reactor.ConnConfig{})
	reset(t, client)
	r.mustRun()
	require.ErrorIs(t, p.err, syscall.ECONNRESET)
	assert.ErrorContains(t, p.err, client.RemoteAddr().String()+"->"+client.LocalAddr().String())
	assert.Zero(t, r.kernel.lookUps)
	assert.Zero(t, r.kernel.resets)
}

func TestCloseWithErrorDeliversTheQueueAndThenResets(t *testing.T) {
	overBoth(t, func(t *testing.T, r *rig, connect func(*probe, reactor.ConnConfig) link) {
		p, cause := new(probe), errors.New("the source failed")
		client := connect(p, tight)
		p.write(t, noise(backlog))
		require.NoError(t, p.conn.CloseWithError(cause))
		require.ErrorIs(t, p.conn.CloseWithError(nil), net.ErrClosed)
		got, err := r.readAll(client)
		require.ErrorIs(t, socket.Portable(err), syscall.ECONNRESET)
		if r.kernel == nil || runtime.GOOS == "linux" { // others drop what their reader had not taken
			requireSame(t, noise(backlog), got)
		}
		r.mustRun()
		assert.Same(t, cause, p.err)
	})
}

func TestCloseAfterUploadOutlastsASlowUploadButNotForEver(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		start, p := time.Now(), new(probe)
		client := r.pair(p, reactor.ConnConfig{})
		r.SetInterval(time.Second, func() { _, _ = client.Write([]byte("x")) }).Unref()
		require.NoError(t, p.conn.CloseAfterUpload())
		r.mustRun()
		assert.Equal(t, 30*time.Second, time.Since(start))
		assert.NoError(t, p.err)
	})
}
