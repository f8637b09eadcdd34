package http1

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor/promise"
)

// The tests in this file are of places where two features meet.

// awaiting is middleware that continues from a task, after a wait or, if that is 0, at once.
func awaiting(wait time.Duration, next Handler) Handler {
	return Streaming(Async(func(task *promise.Task, w *Response, _ *Request) error {
		if wait > 0 {
			if err := sleep(task, wait); err != nil {
				return err
			}
		}
		w.Continue(next)
		return nil
	}))
}

// unsized hides a body's length from the client.
func unsized(body string) io.Reader { return io.MultiReader(strings.NewReader(body)) }

func TestContinueFromATaskIsTheSameWithAndWithoutAWait(t *testing.T) {
	for _, wait := range []time.Duration{0, time.Second} {
		onBoth(t, func(t *testing.T, c *asker) {
			c.serve(awaiting(wait, c.routes), nil)
			assert.Equal(t, "200 /body", c.ask(http.MethodPost, "/", strings.NewReader("body")))
			assert.Equal(t, "500 the handler failed\n", c.ask(http.MethodGet, "/panic", nil))
			assert.Equal(t, "boom", c.takePanic())
		})
	}
}

func TestTaskThatCallsAnotherAsyncHandlerLeavesTheReplyToIt(t *testing.T) {
	onBoth(t, func(t *testing.T, c *asker) {
		inner := awaiting(time.Second, c.routes)
		c.serve(Async(func(_ *promise.Task, w *Response, r *Request) error {
			inner(w, r)
			return nil
		}), nil)
		assert.Equal(t, "200 /inner", c.ask(http.MethodGet, "/inner", nil))
	})
}

func TestFilterCanGiveUpOnAReplyWhoeverHasEndedIt(t *testing.T) {
	handlers := map[string]Handler{
		"/plain":    func(w *Response, _ *Request) { _, _ = w.WriteString("secret") },
		"/deferred": func(w *Response, _ *Request) { w.Defer(); say(w, "secret") },
		"/flushed":  func(w *Response, _ *Request) { _, _ = w.WriteString("secret"); w.Flush() },
	}
	onBoth(t, func(t *testing.T, c *asker) {
		c.serve(func(w *Response, r *Request) {
			w.Filter(func(_ *ReplyHead, out io.Writer) io.WriteCloser {
				if r.RawQuery() == "head" {
					w.Refuse(http.StatusForbidden, "no")
					return nil
				}
				return &capitalizer{out: out, onWrite: func() error { w.Abort(); return nil }}
			})
			handlers[r.Path()](w, r)
		}, nil)
		for path := range handlers {
			assert.Equal(t, "403 no\n", c.ask(http.MethodGet, path+"?head", nil), path)
		}
		assert.Equal(t, "500 the handler failed\n", c.ask(http.MethodGet, "/plain?body", nil))
		assert.Equal(t, "500 the handler failed\n", c.ask(http.MethodGet, "/deferred?body", nil))
		_, err := io.ReadAll(c.open(http.MethodGet, "/flushed?body", nil).Body)
		assert.Error(t, err)
	})
}

func TestWhatAFilterWritesToTheReplyPassesTheFilter(t *testing.T) {
	onBoth(t, func(t *testing.T, c *asker) {
		c.serve(func(w *Response, _ *Request) {
			w.Defer()
			w.Filter(func(head *ReplyHead, out io.Writer) io.WriteCloser {
				say(w, " and more")
				return new(capitalizer).filter(head, out)
			})
			c.loop.SetTimeout(time.Second, func() { _, _ = w.WriteString("some"); w.Flush() })
		}, nil)
		assert.Equal(t, "200 SOME AND MORE", c.ask(http.MethodGet, "/", nil))
	})
}

func TestConnectionThatChangesHandsLeavesTheFiltersBehind(t *testing.T) {
	hijacker := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/head" {
			w.WriteHeader(http.StatusSwitchingProtocols)
		}
		conn, _, err := http.NewResponseController(w).Hijack()
		if assert.NoError(t, err) {
			_, _ = io.WriteString(conn, "raw")
			_ = conn.Close()
		}
	})
	const switched = "HTTP/1.1 101 Switching Protocols\r\n"
	for path, want := range map[string]string{
		"/upgrade": switched + "Upgrade: shout\r\nConnection: Upgrade\r\nSeen: !-1\r\n\r\nHELLO ",
		"/head":    switched + "Seen: !-1\r\n\r\nraw",
		"/bare":    "raw",
	} {
		simulate(t, func(t *testing.T, s *rig) {
			s.serve(filtered((&capitalizer{sign: "!"}).filter, func(w *Response, r *Request) {
				if path == "/upgrade" {
					assert.NoError(t, w.Upgrade("shout", new(shouter)))
				} else {
					Adapt(hijacker, nil)(w, r)
				}
			}), nil)
			c := s.dial().send(get(path, "Connection: upgrade", "Upgrade: shout"))
			synctest.Wait()
			_ = c.CloseWrite() // The hijacker has closed already.
			assert.Equal(t, want, c.rest(), path)
		})
	}
}

func TestClientThatLeavesDuringAWaitNeverReachesTheHandlerWithAPart(t *testing.T) {
	for _, leave := range []func(*client) error{(*client).CloseWrite, (*client).Reset} {
		simulate(t, func(t *testing.T, s *rig) {
			var outcomes []Outcome
			s.serve(awaiting(time.Second, s.routes), &Config{OnDone: func(_ *Request, o Outcome) { outcomes = append(outcomes, o) }})
			request := post("/", "whole")
			c := s.dial().send(request[:len(request)-1])
			synctest.Wait()
			require.NoError(t, leave(c))
			pass(time.Minute)
			assert.Empty(t, s.served)
			require.Len(t, outcomes, 1)
			assert.Error(t, outcomes[0].Err)
			assert.Zero(t, s.openConns())
			assert.Zero(t, s.loop.Stats().Held)
		})
	}
}

func TestClientThatHasFinishedSendingIsAnsweredAfterAWait(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		c := s.serve(awaiting(time.Minute, s.routes), nil).dial().send(post("/a", "one"), post("/b", "two"))
		require.NoError(t, c.CloseWrite())
		c.ok("/aone")
		c.ok("/btwo")
	})
}

func TestOnAbortComesBeforeOnDone(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		var events []string
		var cause error
		s.serve(Streaming(func(w *Response, r *Request) {
			w.OnAbort(func(error) { events = append(events, "abort") })
			w.OnDone(func(Outcome) { events = append(events, "done") })
			r.NextPiece().Catch(func(err error) ([]byte, error) { cause = err; return nil, nil })
		}), &Config{MaxStreamedBody: 3})
		s.dial().send(post("/", "1234")).expect(http.StatusRequestEntityTooLarge, "the body is too large\n")
		synctest.Wait()
		assert.Equal(t, []string{"abort", "done"}, events)
		assert.ErrorContains(t, cause, "too large")
	})
}

func TestContinueTakesTheReplyFromAnAdaptedHandler(t *testing.T) {
	onBoth(t, func(t *testing.T, c *asker) {
		slow := Adapt(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			time.Sleep(2 * time.Second)
			_, _ = io.WriteString(w, "late")
		}), nil)
		c.serve(func(w *Response, _ *Request) {
			w.Continue(slow)
			c.loop.SetTimeout(time.Second, func() { w.Continue(c.routes) })
		}, nil)
		assert.Equal(t, "200 /ms/5000", c.ask(http.MethodGet, "/ms/5000", nil))
	})
}

func TestBodyThatHasBeenTakenCannotBePassedOn(t *testing.T) {
	onBoth(t, func(t *testing.T, c *asker) {
		next := Adapt(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) }), nil)
		c.serve(Streaming(func(w *Response, r *Request) {
			r.CopyBody(io.Discard, func(error) { w.Continue(next) })
		}), nil)
		assert.Equal(t, "500 the handler failed\n", c.ask(http.MethodPost, "/", unsized("body")))
		assert.ErrorContains(t, c.takeReport(), "already taken")
	})
}

func TestReplyWithTrailersStatesNoLengthOfItsOwnAccord(t *testing.T) {
	onBoth(t, func(t *testing.T, c *asker) {
		c.serve(func(w *Response, _ *Request) {
			_, _ = w.WriteString("body")
			w.AddTrailer("Sum", "4")
		}, nil)
		res := c.open(http.MethodGet, "/", nil)
		assert.Equal(t, "200 body", res.text(t))
		assert.Equal(t, "4", res.Trailer.Get("Sum"))
		assert.EqualValues(t, -1, res.ContentLength)
	})
}

func TestNegativeLimitOnABodyIsNone(t *testing.T) {
	onBoth(t, func(t *testing.T, c *asker) {
		c.serve(Streaming(func(w *Response, r *Request) {
			r.LimitBody(-1)
			w.Continue(c.routes)
		}), &Config{MaxBody: 1})
		assert.Equal(t, "200 /body", c.ask(http.MethodPost, "/", unsized("body")))
	})
}

// A counter answers with the size of the body. If asked, it first shows that it speaks gRPC.
type counter struct{}

func (counter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/grpc" {
		w.Header().Set("Content-Type", "application/grpc")
		_ = http.NewResponseController(w).Flush()
	}
	if n, err := io.Copy(io.Discard, r.Body); err == nil {
		_, _ = io.WriteString(w, strings.Repeat("k", int(n>>20)))
	}
}

// A grpcCounter has the method by which a *grpc.Server is known.
type grpcCounter struct{ counter }

func (grpcCounter) GracefulStop() {}

func TestSayingGRPCIsNoWayRoundMaxBody(t *testing.T) {
	body, cfg := pattern(1<<20), &Config{MaxBody: 512 << 10}
	onBoth(t, func(t *testing.T, c *asker) {
		c.serve(Adapt(counter{}, nil), cfg)
		for _, body := range []io.Reader{strings.NewReader(body), unsized(body)} {
			assert.Equal(t, "413 the body is too large\n", c.ask(http.MethodPost, "/", body, "Content-Type", "application/grpc"))
		}
		if c.proto == "HTTP/2.0" {
			assert.Equal(t, "200 k", c.ask(http.MethodPost, "/grpc", unsized(body), "Content-Type", "application/grpc"))
		}
	})
	onBoth(t, func(t *testing.T, c *asker) {
		c.serve(Adapt(grpcCounter{}, nil), cfg)
		want := map[string]string{"HTTP/1.1": "413 the body is too large\n", "HTTP/2.0": "200 k"}
		assert.Equal(t, want[c.proto], c.ask(http.MethodPost, "/", unsized(body), "Content-Type", "application/grpc"))
	})
}

func TestOnlyWhatCanBeAGRPCCallIsSparedBodyTimeout(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		s.serve(Streaming(func(w *Response, r *Request) { r.CopyBody(io.Discard, func(error) { w.End() }) }), nil)
		c := s.dial().send(requestText(http.MethodPost, "/", "Content-Type: application/grpc", chunked))
		c.expect(http.StatusRequestTimeout, "the body did not arrive in time\n")
	})
}

func TestReplyThatIsNearlyAllSentStillCountsInFull(t *testing.T) {
	const size = 2 << 20
	onBoth(t, func(t *testing.T, c *asker) {
		if c.proto != "HTTP/2.0" {
			return // The connection's queue has the whole reply at once.
		}
		c.serve(func(w *Response, _ *Request) { _, _ = w.Write(make([]byte, size)) }, nil)
		res := c.open(http.MethodGet, "/", nil)
		readText(t, res.Body, size-256<<10)
		synctest.Wait()
		assert.GreaterOrEqual(t, c.loop.Stats().Held, int64(size))
		readText(t, res.Body, 256<<10)
		synctest.Wait()
		assert.Less(t, c.loop.Stats().Held, int64(64<<10))
	})
}

func TestAdaptedHandlerCannotSwitchProtocolsOverHTTP2(t *testing.T) {
	onBoth(t, func(t *testing.T, c *asker) {
		if c.proto != "HTTP/2.0" {
			return
		}
		c.serve(Adapt(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusSwitchingProtocols)
			_, _, err := http.NewResponseController(w).Hijack()
			require.True(t, errors.Is(err, http.ErrNotSupported))
			http.Error(w, "no", http.StatusNotImplemented)
		}), nil), nil)
		assert.Equal(t, "501 no\n", c.ask(http.MethodGet, "/", nil))
	})
}
