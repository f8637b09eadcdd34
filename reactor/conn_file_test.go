package reactor_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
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

func fileWith(t *testing.T, content string) *os.File {
	t.Helper()
	f, err := os.Create(filepath.Join(t.TempDir(), "content"))
	require.NoError(t, err)
	t.Cleanup(func() { _ = f.Close() })
	_, err = f.WriteString(content)
	require.NoError(t, err)
	return f
}

func (r *rig) sendFile(p *probe, f *os.File, offset, n int) {
	r.t.Helper()
	require.NoError(r.t, p.conn.SendFile(f, int64(offset), int64(n), func(err error) {
		assert.NotContains(r.t, p.events, "close")
		r.log(fmt.Sprint(n, " ", err == nil))
		if err != nil {
			r.errs = append(r.errs, err)
		}
	}))
}

func TestFileRangesKeepTheirPlaceAmongWritesAndTakeNoMemory(t *testing.T) {
	content := noise(3 << 20)
	overBoth(t, func(t *testing.T, r *rig, connect func(*probe, reactor.ConnConfig) link) {
		p, f := new(probe), fileWith(t, content)
		client := connect(p, reactor.ConnConfig{MaxQueued: 300 << 10, WriteBuffer: 128 << 10})
		p.write(t, "a")
		r.sendFile(p, f, 5, 10)
		r.sendFile(p, f, 1, len(content)-1)
		p.write(t, "b")
		r.sendFile(p, f, 9, 0)
		r.sendFile(p, f, 7, 3)
		p.write(t, "c")
		assert.Empty(t, r.steps, "done ran inside the call")
		assert.True(t, p.conn.Full())
		assert.Equal(t, len(content)+15, p.conn.Queued())
		assert.EqualValues(t, p.conn.Queued(), r.Stats().Queued)
		require.NoError(t, p.conn.Close())
		r.requireSmall()

		r.expectEnd(client, "a"+content[5:15]+content[1:]+"b"+content[7:10]+"c")
		require.NoError(t, client.Close())
		r.mustRun()
		assert.Equal(t, []string{"10 true", fmt.Sprint(len(content)-1, " true"), "0 true", "3 true"}, r.steps)
		assert.Zero(t, r.Stats().Queued+r.Stats().Held)
	})
}

func (r *rig) requireSmall() {
	r.t.Helper()
	r.pass(10 * time.Millisecond)
	require.Less(r.t, r.Stats().Held, int64(400<<10))
}

func TestFileThatEndsEarlyIsAnErrorThatThePeerCanTell(t *testing.T) {
	for _, size := range []int{100, 300_000} {
		overBoth(t, func(t *testing.T, r *rig, connect func(*probe, reactor.ConnConfig) link) {
			p := new(probe)
			client := connect(p, reactor.ConnConfig{})
			r.sendFile(p, fileWith(t, noise(size)), 0, size+50_000)
			p.write(t, "never sent")
			require.NoError(t, p.conn.Close())
			got, err := r.readAll(client)
			require.ErrorIs(t, socket.Portable(err), syscall.ECONNRESET)
			assert.True(t, strings.HasPrefix(noise(size), got))
			r.mustRun()
			require.ErrorIs(t, errors.Join(r.takeErrors()...), io.ErrUnexpectedEOF)
			assert.ErrorContains(t, p.err, "ended 50000 bytes early")
			assert.Zero(t, r.Stats().Queued+r.Stats().Held)
		})
	}
}

func TestFileIsDoneOnceHoweverItsConnectionEnds(t *testing.T) {
	for name, end := range map[string]func(*rig, *probe, link){
		"abort":       func(_ *rig, p *probe, _ link) { p.conn.Abort(nil) },
		"reset":       func(r *rig, _ *probe, client link) { reset(r.t, client.socket) },
		"loop closes": func(r *rig, _ *probe, _ link) { require.NoError(r.t, r.Close()) },
	} {
		t.Run(name, func(t *testing.T) {
			overBoth(t, func(t *testing.T, r *rig, connect func(*probe, reactor.ConnConfig) link) {
				p, f := new(probe), fileWith(t, "")
				require.NoError(t, f.Truncate(64<<20))
				client := connect(p, tight)
				r.sendFile(p, f, 0, 64<<20)
				r.expect(client, "\x00")
				end(r, p, client)
				r.until(p.saw("close"))
				assert.Len(t, r.takeErrors(), 1)
				assert.ErrorIs(t, p.conn.SendFile(f, 0, 1, nil), net.ErrClosed)
				assert.Zero(t, r.Stats().Queued+r.Stats().Held)
			})
		})
	}
}

// stallDisk makes every file cold, and holds the workers that send one until the result is called.
func (r *rig) stallDisk() (resume func()) {
	if runtime.GOOS != "linux" {
		r.t.Skip("it needs Linux's sendfile")
	}
	r.kernel.cold, r.kernel.disk = true, make(chan struct{})
	return func() { close(r.kernel.disk) }
}

func TestFileThatIsNotInMemoryWaitsForAWorkerAndNotOnTheLoop(t *testing.T) {
	const size = 1 << 20
	r, p, f := onKernel(t), new(probe), fileWith(t, noise(size))
	resume := r.stallDisk()
	p.onTimeout = func(*reactor.Conn) {}
	client, bystander := r.pair(p, reactor.ConnConfig{IdleTimeout: 5 * time.Millisecond}), r.pair(echo(), reactor.ConnConfig{})
	r.sendFile(p, f, 0, size)
	p.events = nil
	r.send(bystander, "ping")
	r.expect(bystander, "ping")
	r.pass(20 * time.Millisecond)
	assert.Equal(t, size, p.conn.Queued())
	assert.Empty(t, p.events, "the peer was blamed for the disk")
	resume()
	r.expect(client, noise(size))
}

func TestColdFileDoesNotWaitBehindJobs(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		const size = 1 << 20
		p, f := new(probe), fileWith(t, "")
		require.NoError(t, f.Truncate(size)) // a hole, of which the page cache has nothing
		client, busy := r.pair(p, reactor.ConnConfig{}), make(chan struct{})
		defer close(busy)
		reactor.Work(t.Context(), r.Loop, func(context.Context) (int, error) { <-busy; return 0, nil }, func(int, error) {})
		r.sendFile(p, f, 0, size)
		r.expect(client, string(make([]byte, size)))
	}, reactor.WithWorkers(1))
}

func TestSendFileRefusesWhatIsNoRange(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		p, f := new(probe), fileWith(t, "text")
		r.pair(p, reactor.ConnConfig{})
		for _, err := range []error{p.conn.SendFile(nil, 0, 1, nil), p.conn.SendFile(f, -1, 1, nil), p.conn.SendFile(f, 0, -1, nil)} {
			require.ErrorIs(t, err, os.ErrInvalid)
		}
		assert.False(t, p.conn.Closed())
	})
}

func TestPeerThatTakesNoneOfAColdFileIsTimedOut(t *testing.T) {
	r, p, f := onKernel(t), new(probe), fileWith(t, "")
	r.kernel.cold = true
	require.NoError(t, f.Truncate(64<<20))
	r.pair(p, tight)
	require.NoError(t, p.conn.SendFile(f, 0, 64<<20, nil))
	p.conn.SetIdleTimeout(20 * time.Millisecond)
	r.until(p.saw("close"))
	assert.ErrorIs(t, p.err, reactor.ErrIdleTimeout)
}

func TestWhatAWorkerHasSentIsNotUnsent(t *testing.T) {
	const size = 64 << 20
	r, p, f := onKernel(t), new(probe), fileWith(t, "")
	require.NoError(t, f.Truncate(size))
	resume := r.stallDisk()
	client := r.pair(p, reactor.ConnConfig{})
	require.NoError(t, p.conn.SendFile(f, 0, size, nil))
	r.pass(time.Millisecond)
	resume()
	_, err := io.ReadFull(client, make([]byte, 1000)) // The loop does not turn meanwhile.
	require.NoError(t, err)
	p.conn.Abort(nil)
	assert.LessOrEqual(t, p.conn.Unsent(), int64(size-1000))
	assert.Positive(t, p.conn.Unsent())
}

func TestAbortDoesNotWaitForTheWorkerOfAFile(t *testing.T) {
	r, p, f := onKernel(t), new(probe), fileWith(t, noise(1<<20))
	resume := r.stallDisk()
	r.pair(p, reactor.ConnConfig{})
	r.sendFile(p, f, 0, 1<<20)
	r.pass(time.Millisecond)
	p.conn.Abort(nil)
	r.until(p.saw("close"))
	assert.ErrorIs(t, errors.Join(r.takeErrors()...), reactor.ErrAborted)
	resume()
}
