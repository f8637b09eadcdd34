package files

import (
	"errors"
	"fmt"
	"io"
	"net/http"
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
	"github.com/evloop/evloop/reactor/http1/internal/exchange"
	"github.com/evloop/evloop/reactor/reactortest"
)

// Listen has l serve HTTP with serve, and returns its address. It needs package http1, so listen_test.go sets it.
var Listen func(t *testing.T, l *reactor.Loop, serve func(*exchange.Exchange)) string

// A rig serves whatever its load returns, on virtual time.
type rig struct {
	t       *testing.T
	loop    *reactor.Loop
	cache   *cache
	addr    string
	stopped chan struct{}
}

func serveLoads(t *testing.T, load func(fileKey) (*file, error)) *rig {
	l := reactortest.New(t)
	s := NewServer(l, new(Site))
	s.cache.load = load
	r := &rig{t, l, s.cache, Listen(t, l, s.Serve), make(chan struct{})}
	go func() {
		defer close(r.stopped)
		_ = l.Run(t.Context())
	}()
	t.Cleanup(func() { <-r.stopped })
	return r
}

// ask sends requests on a new connection. The server closes it after the last.
func (r *rig) ask(paths ...string) *reactortest.Conn {
	c, err := reactortest.Dial(r.t, "tcp", r.addr)
	require.NoError(r.t, err)
	for _, path := range paths {
		_, err = fmt.Fprintf(c, "GET %s HTTP/1.1\r\nHost: a\r\n\r\n", path)
		require.NoError(r.t, err)
	}
	require.NoError(r.t, c.CloseWrite())
	return c
}

func (r *rig) expect(c io.Reader, status int, end string) {
	r.t.Helper()
	reply, err := io.ReadAll(c)
	require.NoError(r.t, err)
	require.True(r.t, strings.HasPrefix(string(reply), fmt.Sprint("HTTP/1.1 ", status)) && strings.HasSuffix(string(reply), end), "%.300s", reply)
}

func (r *rig) onLoop(fn func()) {
	synctest.Wait()
	require.NoError(r.t, r.loop.Post(fn))
	synctest.Wait()
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// siteOf has a file of each size, which is named after it.
func siteOf(t *testing.T, sizes ...int) *Site {
	dir := t.TempDir()
	for _, size := range sizes {
		require.NoError(t, os.WriteFile(filepath.Join(dir, fmt.Sprint(size)), make([]byte, size), 0o600))
	}
	return &Site{Dir: dir}
}

// loadAny serves "/SIZE-anything" from site, and tells of each file that it leaves open.
func loadAny(site *Site, opened chan<- *os.File) func(fileKey) (*file, error) {
	return func(key fileKey) (*file, error) {
		key.path, _, _ = strings.Cut(key.path, "-")
		f, err := site.load(key)
		if f.opened != nil {
			opened <- f.opened
		}
		return f, err
	}
}

func TestRequestsShareALoadThatDoesNotHoldTheLoop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		loads := make(chan string, 10)
		r := serveLoads(t, func(key fileKey) (*file, error) {
			loads <- key.path
			if key.path == "/slow" {
				time.Sleep(time.Minute)
			}
			return &file{users: 1, content: key.path, size: int64(len(key.path))}, nil
		})
		first, leaver, last := r.ask("/slow"), r.ask("/slow"), r.ask("/slow")
		synctest.Wait()
		require.NoError(t, leaver.Close())
		start := time.Now()
		r.expect(r.ask("/quick"), http.StatusOK, "/quick")
		r.expect(r.ask("/quick"), http.StatusOK, "/quick")

		r.onLoop(func() { r.cache.waiters += maxWaiters - 3 })
		r.expect(r.ask("/other"), http.StatusServiceUnavailable, "too many files are being opened\n")
		assert.Zero(t, time.Since(start))

		r.expect(first, http.StatusOK, "/slow")
		r.expect(last, http.StatusOK, "/slow")
		assert.Len(t, loads, 2)
		r.onLoop(func() { assert.Empty(t, r.cache.entries, "what took a minute to load is out of date") })
	})
}

func TestCacheKeepsLittleAndNothingWhenIdle(t *testing.T) {
	site := siteOf(t, smallFile, smallFile+1)
	synctest.Test(t, func(t *testing.T) {
		opened := make(chan *os.File, 100)
		r := serveLoads(t, loadAny(site, opened))
		var files []*os.File
		stillOpen := func() (n int) {
			for synctest.Wait(); len(opened) > 0; {
				files = append(files, <-opened)
			}
			for _, f := range files {
				if _, err := f.Stat(); err == nil {
					n++
				}
			}
			return n
		}
		for i := range 40 {
			r.expect(r.ask(fmt.Sprintf("/%d-%d", smallFile+1, i)), http.StatusOK, "")
		}
		assert.Equal(t, KeptOpen, stillOpen())
		for i := range 150 {
			r.expect(r.ask(fmt.Sprintf("/%d-%d", smallFile, i)), http.StatusOK, "")
		}
		r.onLoop(func() { assert.InDelta(t, KeptOpen+maxCachedBytes/smallFile, len(r.cache.entries), 5) })
		pass(time.Millisecond) // The connections, which count too, finish closing.
		assert.InDelta(t, maxCachedBytes, r.loop.Stats().Held, smallFile+slotSize)

		pass(cacheLife)
		assert.Zero(t, stillOpen())
		assert.Zero(t, r.loop.Stats().Held)
		assert.Zero(t, r.loop.Stats().Timers)
	})
}

func TestClientHoldsOneDescriptorWhichIsClosedHoweverThatEnds(t *testing.T) {
	site := siteOf(t, 4_000_000) // more than a virtual socket holds
	for name, end := range map[string]func(*rig, io.Closer){
		"it leaves":       func(_ *rig, c io.Closer) { _ = c.Close() },
		"it never reads":  func(*rig, io.Closer) { pass(time.Hour) },
		"the loop closes": func(r *rig, _ io.Closer) { r.loop.Shutdown(0); <-r.stopped; _ = r.loop.Close() },
	} {
		synctest.Test(t, func(t *testing.T) {
			opened := make(chan *os.File, 10)
			r := serveLoads(t, loadAny(site, opened))
			c := r.ask("/4000000-1", "/4000000-2", "/4000000-3")
			pass(time.Second)
			require.Len(t, opened, 1)
			end(r, c)
			pass(time.Second)
			for len(opened) > 0 {
				assert.ErrorIs(t, (<-opened).Close(), os.ErrClosed, name)
			}
		})
	}
}

func TestLoadWaitsForADescriptor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		freeAfter := func(d time.Duration) error {
			start := time.Now()
			_, err := patiently(func() (*os.File, error) {
				if time.Since(start) < d {
					return nil, &os.PathError{Err: syscall.EMFILE}
				}
				return nil, errors.ErrUnsupported
			})
			return err
		}
		assert.Equal(t, errors.ErrUnsupported, freeAfter(descriptorPatience))
		assert.Equal(t, errBusy, freeAfter(time.Hour))
	})
}

func TestCrowdThatWaitedForOneLoadIsAnsweredOverSeveralTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opened := make(chan *os.File, 1)
		load := loadAny(siteOf(t, smallFile+1), opened)
		r := serveLoads(t, func(key fileKey) (*file, error) {
			time.Sleep(time.Second)
			return load(key)
		})
		answer, inOneCallback, most := r.cache.answer, 0, 0
		r.onLoop(func() {
			r.cache.answer = func(x *exchange.Exchange, f *file, err error) {
				inOneCallback++
				most = max(most, inOneCallback)
				r.loop.NextTick(func() { inOneCallback = 0 })
				answer(x, f, err)
			}
		})
		var crowd []*reactortest.Conn
		for range 2*answersPerTurn + 1 {
			crowd = append(crowd, r.ask(fmt.Sprint("/", smallFile+1)))
		}
		for _, c := range crowd {
			r.expect(c, http.StatusOK, strings.Repeat("\x00", smallFile+1))
		}
		r.onLoop(func() {
			assert.Equal(t, answersPerTurn, most)
			assert.Zero(t, r.cache.waiters)
		})
		assert.ErrorIs(t, (<-opened).Close(), os.ErrClosed)
	})
}
