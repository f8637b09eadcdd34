package http1

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/exchange"
)

// pump streams body with back-pressure, and counts what it has written.
func pump(body string, written *int) Handler {
	return func(w *Response, _ *Request) {
		left := body
		more := func() {
			for ; len(left) > 0 && !w.Full(); left = left[min(len(left), 4096):] {
				n, _ := w.WriteString(left[:min(len(left), 4096)])
				*written += n
			}
			if len(left) == 0 {
				w.End()
			}
		}
		w.Defer()
		w.OnDrain(more)
		more()
	}
}

func TestStreamFollowsASlowReader(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		body, written := pattern(2<<20), 0
		res := s.serve(pump(body, &written), nil).dial().send(get("/")).begin("GET")
		const step = 64 << 10
		for read := 0; read < len(body); read += step {
			pass(10 * time.Second)
			require.Less(t, written-read, 300<<10)
			require.Equal(t, body[read:read+step], readText(t, res.Body, step))
		}
		_, err := res.Body.Read(make([]byte, 1))
		assert.ErrorIs(t, err, io.EOF)
	})
}

func TestStreamBehindAnotherReplyWaitsItsTurn(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		body, written := pattern(1<<20), 0
		c := s.serve(func(w *Response, r *Request) {
			if r.Path() == "/stream" {
				pump(body, &written)(w, r)
				return
			}
			s.routes(w, r)
		}, nil).dial().send(get("/hold"), get("/stream"), get("/last"))
		c.silent()
		s.onLoop(func() {
			assert.Equal(t, exchange.ReplyBuffer, written)
			say(s.held[0], "first")
		})
		c.ok("first")
		c.ok(body)
		c.ok("/last")
	})
}

func TestStreamThatIgnoresFullIsAborted(t *testing.T) {
	for _, waiting := range []int{0, 1} {
		simulate(t, func(t *testing.T, s *rig) {
			s.serveOn(s.routes, nil, &reactor.ListenConfig{ConnConfig: reactor.ConnConfig{MaxQueued: 1 << 20}})
			s.dial().send(get("/hold"), get("/hold"))
			s.onLoop(func() {
				_, _ = s.held[waiting].WriteString(strings.Repeat("x", 1<<19))
				_, err := s.held[waiting].Write(make([]byte, 2<<20))
				assert.ErrorIs(t, err, reactor.ErrQueueFull)
			})
			require.Len(t, s.aborts, 2)
			assert.ErrorIs(t, s.aborts[waiting], reactor.ErrQueueFull)
		})
	}
}

func TestFlushedReplyToHEADIsComplete(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		c := s.serve(s.routes, nil).dial().send(requestText("HEAD", "/hold"), get("/next"))
		s.onLoop(func() { s.held[0].Flush() })
		assert.Equal(t, http.StatusOK, c.begin("HEAD").StatusCode)
		c.ok("/next")
		assert.Equal(t, []error{http.ErrBodyNotAllowed}, s.aborts)
	})
}

func TestLargeRepliesShareNoBuffer(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		s.serve(s.routes, nil)
		for _, size := range []int{maxSpareBuffer - 1, maxSpareBuffer, 1 << 20} {
			bodies := []string{strings.Repeat("a", size), strings.Repeat("b", size)}
			first, second := s.dial().send(post("/", bodies[0])), s.dial().send(post("/", bodies[1]))
			second.ok("/" + bodies[1])
			first.ok("/" + bodies[0])
		}
	})
}

func TestWholeReplyThatCannotBeQueuedIsReported(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		s.serveOn(s.routes, nil, &reactor.ListenConfig{ConnConfig: reactor.ConnConfig{MaxQueued: 1000}})
		s.dial().send(post("/", pattern(2000)))
		assert.Zero(t, s.openConns())
		require.Len(t, s.reported, 1)
		assert.ErrorIs(t, s.reported[0], reactor.ErrQueueFull)
		s.reported = nil
	})
}

func TestStreamThatEndsBeforeItsTurnIsFramedAsAnyOther(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		c := s.serve(func(w *Response, r *Request) {
			w.Flush()
			s.routes(w, r)
		}, nil).dial().send(get("/ms/1"), get("/behind"))
		assert.Equal(t, c.ok("/ms/1").TransferEncoding, c.ok("/behind").TransferEncoding)
	})
}

func TestEventStreamTellsNginxNotToBuffer(t *testing.T) {
	for want, h := range map[string]Handler{
		"no":  steps("set Content-Type=Text/Event-Stream; charset=utf-8", "flush"),
		"yes": steps("set Content-Type=text/event-stream", "set X-Accel-Buffering=yes", "flush"),
		"":    steps("flush"),
	} {
		simulate(t, func(t *testing.T, s *rig) {
			assert.Equal(t, want, strings.Join(s.serve(h, nil).dial().send(get("/")).ok("").Header["X-Accel-Buffering"], ","))
		})
	}
}

func TestQueuedCountsWhatTheClientHasYetToTake(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		c, body := s.serve(s.routes, nil).dial().send(get("/hold")), pattern(1<<20)
		s.onLoop(func() {
			_, _ = s.held[0].WriteString(body[:5])
			assert.Equal(t, 5, s.held[0].Queued())
			_, _ = s.held[0].WriteString(body[5:])
		})
		s.onLoop(func() { assert.Greater(t, s.held[0].Queued(), 1<<19) })
		readText(t, c.begin("GET").Body, len(body))
		s.onLoop(func() {
			assert.Zero(t, s.held[0].Queued())
			s.held[0].End()
			assert.Zero(t, s.held[0].Queued())
		})
	})
}

func TestCopyBodyWritesAllOfItOrStopsAtAnError(t *testing.T) {
	text := pattern(200 << 10)
	for _, cfg := range []*Config{nil, {StreamBody: streamAll}} {
		simulate(t, func(t *testing.T, s *rig) {
			var ends []error
			c := s.serve(func(w *Response, r *Request) {
				var body strings.Builder
				var dst io.Writer = &body
				if r.Path() == "/broken" {
					reader, writer := io.Pipe()
					_, dst = reader.Close(), writer
				}
				r.CopyBody(dst, func(err error) {
					ends = append(ends, err)
					s.loop.SetTimeout(time.Second, func() { say(w, body.String()) })
				})
			}, cfg).dial()
			c.send(post("/broken", text)).ok("")
			c.send(post("/", text)).ok(text)
			c.send(get("/")).ok("")
			assert.Equal(t, []error{io.ErrClosedPipe, nil, nil}, ends)
		})
	}
}
