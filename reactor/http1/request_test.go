package http1

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/h1/httpwire"
	"github.com/evloop/evloop/reactor/http1/internal/message"
)

const chunked = "Transfer-Encoding: chunked"

func TestRequestLineIsTakenApart(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		c := s.serve(func(w *Response, r *Request) {
			fmt.Fprintf(w, "%s|%s|%s|%s|%s|%s", r.Method(), r.Target(), r.Path(), r.RawQuery(), r.Host(), r.Proto())
		}, nil).dial()
		c.send(get("/a%20b%2F?c=%41?d")).ok("GET|/a%20b%2F?c=%41?d|/a b/|c=%41?d|a|HTTP/1.1")
		c.send(requestText("PUT", "HTTP://b:81/p?")).ok("PUT|HTTP://b:81/p?|/p||b:81|HTTP/1.1")
		c.send(requestText("POST", "http://b?q")).ok("POST|http://b?q|/|q|b|HTTP/1.1")
		c.send("\r\n", requestText("OPTIONS", "*")).ok("OPTIONS|*|*||a|HTTP/1.1")
		c.send("get //x HTTP/1.0\r\n\r\n").ok("get|//x|//x|||HTTP/1.0")
	})
}

func TestHeadersAreFoundInAnyCaseAndPadding(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		c := s.serve(func(w *Response, r *Request) {
			assert.Equal(t, "one,\tTwo", r.Header("X-LIST"))
			assert.Empty(t, r.Header("X-Li"))
			assert.Empty(t, r.Header("X-Time: 12"), "a name never reaches into a value")
			assert.True(t, r.HeaderHasToken("x-list", "two"))
			assert.True(t, r.HeaderHasToken("x-list", "three"))
			assert.False(t, r.HeaderHasToken("x-list", "thr"))
			assert.Equal(t, "127.0.0.1", strings.Split(r.Conn().RemoteAddr().String(), ":")[0])
			for name, value := range r.Headers() {
				if fmt.Fprintf(w, "[%s=%s]", name, value); name == "X-List" {
					break
				}
			}
		}, nil).dial()
		c.send(get("/", "x-list: \t one,\tTwo  ", "Empty:", "X-List:three", "X-Time: 12:00"))
		c.ok("[Host=a][x-list=one,\tTwo][Empty=][X-List=three]")
	})
}

func TestDeferredRequestOutlivesTheReadBuffer(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		first := s.serve(s.routes, nil).dial().send(post("/ms/10", "first"))
		synctest.Wait()
		s.dial().send(post("/other", "overwrites the buffer")).ok("/otheroverwrites the buffer")
		first.ok("/ms/10first")
	})
}

func TestWholeBodyIsGathered(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		c, body := s.serve(s.routes, nil).dial(), pattern(300<<10)
		c.send(post("/", body)).ok("/" + body)
		c.send(requestText("POST", "/", chunked), fmt.Sprintf("%x\r\n%s\r\n1;x=y\r\n!\r\n0\r\n\r\n", len(body), body)).ok("/" + body + "!")
		c.send(post("/", "")).ok("/")
	})
}

func TestTrailersStayApartFromHeaders(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		c := s.serve(func(w *Response, r *Request) {
			fmt.Fprint(w, r.ContentLength(), " ", r.Host(), " ", maps.Collect(r.Trailers()), r.Header("Sum"))
		}, nil).dial()
		c.send(requestText("POST", "/", chunked), "0\r\nHost: b\r\nSum:  7 \r\n\r\n").ok("-1 a map[Host:b Sum:7]")
		c.send(post("/", "abc")).ok("3 a map[]")
	})
}

func TestExpectContinueIsAnsweredBeforeTheBody(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		c := s.serve(s.routes, &Config{MaxBody: 5}).dial()
		c.send(get("/ms/10"), requestText("POST", "/", "expect: 100-Continue", "Content-Length: 2"))
		c.ok("/ms/10")
		c.expect(http.StatusContinue, "")
		c.send("hi").ok("/hi")
		c.send(get("/none", "Expect: 100-continue")).ok("/none")
		c.send(requestText("POST", "/", "Expect: 100-continue", "Content-Length: 6")).refused(httpwire.ErrBodySize.Refusal())
	})
}

func TestExpectContinueWaitsForOnBody(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		s.serve(func(w *Response, r *Request) {
			if r.Path() == "/private" {
				w.SetStatus(http.StatusForbidden)
				return
			}
			w.Defer()
			s.loop.SetTimeout(time.Hour, func() { echoPieces(w, r) })
		}, &Config{StreamBody: streamAll})

		c := s.dial().send(requestText("POST", "/private", "Expect: 100-continue", "Content-Length: 2"))
		assert.True(t, c.expect(http.StatusForbidden, "").Close, "the body may or may not follow")
		c.closed()

		c = s.dial().send(requestText("POST", "/", "Expect: 100-continue", "Content-Length: 2"))
		pass(time.Hour - time.Second)
		c.silent()
		c.expect(http.StatusContinue, "")
		c.send("hi").ok("hi")
	})
}

func echoPieces(w *Response, r *Request) {
	w.OnDrain(r.ResumeBody)
	r.OnBody(func(piece []byte, last bool) {
		if _, _ = w.Write(piece); last {
			w.End()
		} else if w.Full() {
			r.PauseBody()
		}
	})
}

func TestOnBodyGivesAWholeBodyAsOnePiece(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		c := s.serve(echoPieces, nil).dial()
		c.send(post("/", "whole"), get("/"))
		c.ok("whole")
		c.ok("")
	})
}

func TestIgnoredBodyIsNotTakenForARequest(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		c := s.serve(s.routes, &Config{StreamBody: streamAll}).dial()
		hidden := get("/hidden")
		c.send(post("/short", hidden), post("/ms/5", hidden), get("/next"))
		c.ok("/short")
		c.ok("/ms/5")
		c.ok("/next")

		for _, tooLong := range []string{post("/long", strings.Repeat(hidden, maxSkipped/len(hidden)+1)), requestText("POST", "/long", chunked)} {
			c = s.dial().send(tooLong)
			assert.True(t, c.ok("/long").Close)
			c.closed()
		}
		assert.NotContains(t, s.served, "/hidden")
	})
}

func TestPausedBodyHoldsTheClientBackWithoutTimingOut(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		var request *Request
		received := 0
		c := s.serve(func(w *Response, r *Request) {
			request = r
			r.OnBody(func(piece []byte, last bool) {
				if received == 0 {
					r.PauseBody()
				}
				if received += len(piece); last {
					say(w, fmt.Sprint(received))
				}
			})
		}, &Config{StreamBody: streamAll}).dial()

		const size = 4 << 20
		sent := c.send(requestText("PUT", "/", fmt.Sprint("Content-Length: ", size))).flood("x", size)
		assert.Less(t, sent, 1<<20)
		before := received
		pass(time.Hour)
		assert.Equal(t, before, received)
		s.onLoop(request.ResumeBody)
		c.send(strings.Repeat("x", size-sent)).ok(fmt.Sprint(size))
	})
}

func TestStreamedEchoIsBoundedByTheSlowerSide(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		c, body := s.serve(echoPieces, &Config{StreamBody: streamAll}).dial(), pattern(2<<20)
		var sent atomic.Bool
		go func() {
			_, err := io.WriteString(c, post("/", body))
			sent.Store(assert.NoError(t, err))
		}()
		pass(time.Second)
		assert.False(t, sent.Load())
		assert.Less(t, int(s.loop.Stats().Queued), 256<<10)
		c.ok(body)
		c.send(post("/", "again")).ok("again")
	})
}

func TestBadStreamedBodyIsRefusedAndReported(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		s.serve(func(w *Response, r *Request) {
			s.routes(w, r)
			r.OnBody(func([]byte, bool) {})
		}, &Config{StreamBody: streamAll, MaxStreamedBody: 10})
		start := requestText("POST", "/hold", chunked) + "6\r\nabcdef\r\n"
		s.dial().send(start, "zz\r\n", get("/hidden")).refused(httpwire.ErrChunkSize.Refusal())
		s.dial().send(start, "5\r\n").refused(httpwire.ErrBodySize.Refusal())
		s.dial().send(start).refused(message.ErrSlowBody)
		c := s.dial().send(start)
		require.NoError(t, c.CloseWrite())
		c.refused(message.ErrTruncated)
		s.dial().send(post("/unseen", "eleven byte")).refused(httpwire.ErrBodySize.Refusal())

		synctest.Wait()
		require.Len(t, s.aborts, 4)
		assert.Len(t, s.served, 4)
		assert.ErrorContains(t, s.aborts[0], httpwire.ErrChunkSize.Refusal().Reason)
		assert.ErrorIs(t, s.aborts[1], ErrBodyRefused)
		assert.NotErrorIs(t, s.aborts[1], os.ErrDeadlineExceeded)
		assert.ErrorIs(t, s.aborts[2], os.ErrDeadlineExceeded)
	})
}

func TestBadBodyCutsOffAReplyThatHasBegun(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		c := s.serve(func(w *Response, r *Request) {
			w.Flush()
			echoPieces(w, r)
		}, &Config{StreamBody: streamAll}).dial()
		body, err := io.ReadAll(c.send(requestText("POST", "/", chunked), "2\r\nhi\r\nzz\r\n").begin("POST").Body)
		assert.Equal(t, "hi", string(body))
		assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
	})
}

func TestBytesHandedOutNeverBecomeAnotherClients(t *testing.T) {
	for _, cfg := range []*Config{nil, {StreamBody: streamAll}} {
		simulate(t, func(t *testing.T, s *rig) {
			var kept [][]byte
			s.serve(func(w *Response, r *Request) {
				kept = append(kept, r.Body())
				r.OnBody(func(piece []byte, _ bool) {
					kept = append(kept, piece)
					w.End()
				})
			}, cfg)
			s.dial().send(post("/", "alice")).ok("")
			s.dial().send(post("/", "bobby")).ok("")
			synctest.Wait()
			assert.Equal(t, "alice", string(kept[1]))
			assert.NotEqual(t, "bobby", string(kept[0]))
		})
	}
}

func TestRequestsAreServedAsPeopleTypeThem(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		c := s.serve(func(w *Response, r *Request) {
			fmt.Fprintf(w, "%s|%s|%s|%s|%s", r.Path(), r.RawQuery(), r.Host(), r.Header("X"), r.Body())
		}, nil).dial()
		c.send(get("/café?q=é")).ok("/café|q=é|a||")
		c.send("GET / HTTP/1.1\nHost: a\nX: 1\n\n").ok("/||a|1|")
		c.send("POST / HTTP/1.1\nHost: a\nContent-Length: 2\n\nhi\n").ok("/||a||hi")
		c.send("GET / HTTP/1.1\r\nHost:\r\n\r\n").ok("/||||")
		c.send("GET / HTTP/1.1\r\nHost: /run/a.sock\r\n\r\n").ok("/||/run/a.sock||")
		assert.True(t, c.send(getHead, "X: 1\n\n", get("/hidden")).ok("/||a|1|").Close, "a proxy may have seen one request")
		c.closed()
	})
}

func TestPausedUploadIsNotBlamedForTheSizeOfARead(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		body := pattern(300 << 10)
		s.serveOn(func(w *Response, r *Request) {
			var got []byte
			r.OnBody(func(piece []byte, last bool) {
				if got = append(got, piece...); last {
					say(w, string(got))
				}
				r.PauseBody()
				s.loop.SetTimeout(time.Millisecond, r.ResumeBody)
			})
		}, &Config{MaxHeader: 4 << 10, StreamBody: streamAll}, &reactor.ListenConfig{ConnConfig: reactor.ConnConfig{MaxUnconsumed: 8 << 10}})
		s.dial().send(post("/", body)).ok(body)
	})
}
