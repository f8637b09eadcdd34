package http1

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/adapter"
)

func (s *rig) adaptInOnePlace(h http.HandlerFunc) *rig {
	return s.serve(Adapt(h, &AdapterConfig{MaxRunning: 1}), &Config{StreamBody: streamAll})
}

func TestHandlersThatWaitForTheirClientsLeaveRoom(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		s.adaptInOnePlace(func(w http.ResponseWriter, r *http.Request) {
			switch r.URL.Path {
			case "/events":
				w.(http.Flusher).Flush()
				<-r.Context().Done()
			case "/download":
				_, _ = w.Write(make([]byte, 1<<20))
			case "/upload":
				_, _ = io.Copy(io.Discard, r.Body)
			case "/hijack":
				hijackAndEcho(w, "")
			}
		})
		start := time.Now()
		for _, request := range []string{get("/events"), get("/download"), requestText("PUT", "/upload", chunked), get("/hijack")} {
			s.dial().send(request)
			synctest.Wait()
			s.dial().send(get("/")).ok("")
		}
		assert.Zero(t, time.Since(start))
	})
}

func TestRequestThatGetsNoTurnGets503(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		poller := s.adaptInOnePlace(func(_ http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/poll" {
				<-r.Context().Done()
			}
		}).dial().send(get("/poll"))
		synctest.Wait()
		start, c := time.Now(), s.dial().send(get("/"))
		assert.Equal(t, "1", c.expect(http.StatusServiceUnavailable, adapter.ErrNoTurn.Reason+"\n").Header.Get("Retry-After"))
		assert.Equal(t, 10*time.Second, time.Since(start))
		require.NoError(t, poller.Reset())
		c.send(get("/")).ok("")
	})
}

func TestHandlerNeedsAPlaceAgainOnceItsBodyIsIn(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		var working atomic.Int32
		s.adaptInOnePlace(func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			assert.EqualValues(t, 1, working.Add(1))
			time.Sleep(time.Second)
			working.Add(-1)
		})
		var clients []*client
		for range 3 {
			clients = append(clients, s.dial().send(requestText("PUT", "/", "Content-Length: 1")))
		}
		synctest.Wait()
		for _, c := range clients {
			c.send("x")
		}
		for _, c := range clients {
			c.ok("")
		}
	})
}

func TestShutdownWaitsForAHandlerWhoseClientLeft(t *testing.T) {
	for grace, want := range map[time.Duration]error{time.Minute: nil, time.Second: reactor.ErrShutdown} {
		simulate(t, func(t *testing.T, s *rig) {
			start := time.Now()
			c := s.adapt(func(http.ResponseWriter, *http.Request) { time.Sleep(5 * time.Second) }).dial().send(get("/"))
			synctest.Wait()
			require.NoError(t, c.Reset())
			s.loop.Shutdown(grace)
			<-s.stopped
			assert.ErrorIs(t, s.runErr, want)
			assert.Equal(t, min(grace, 5*time.Second), time.Since(start))
			pass(time.Minute)
		})
	}
}

func TestAdaptedStreamIsNotTiedToTurns(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		s.loop.OnPrepare(func() { time.Sleep(50 * time.Millisecond) })
		start := time.Now()
		s.adapt(func(w http.ResponseWriter, _ *http.Request) {
			for range 200 {
				_, _ = io.WriteString(w, "x")
				w.(http.Flusher).Flush()
			}
		}).dial().send(get("/")).ok(strings.Repeat("x", 200))
		assert.Less(t, time.Since(start), time.Second)
	})
}
