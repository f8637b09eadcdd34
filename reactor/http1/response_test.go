package http1

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/message"
)

// steps returns a handler that does the given things, such as "status 204" or "write hi".
func steps(script ...string) Handler {
	return func(w *Response, _ *Request) {
		for _, step := range script {
			verb, arg, _ := strings.Cut(step, " ")
			name, value, _ := strings.Cut(arg, "=")
			switch verb {
			case "status":
				code, _ := strconv.Atoi(arg)
				w.SetStatus(code)
			case "set":
				w.SetHeader(name, value)
			case "add":
				w.AddHeader(name, value)
			case "trailer":
				w.AddTrailer(name, value)
			case "write":
				_, _ = w.Write([]byte(arg))
			case "flush":
				w.Flush()
			case "end":
				w.End()
			case "abort":
				w.Abort()
			default:
				panic(step)
			}
		}
	}
}

func TestReplyFramingLeavesTheConnectionUsableOrClosesIt(t *testing.T) {
	const (
		ok      = "HTTP/1.1 200 OK|"
		okText  = ok + "Content-Type: text/plain; charset=utf-8|"
		old     = "GET / HTTP/1.0\r\n\r\n"
		oldKept = "GET / HTTP/1.0\r\nConnection: Keep-Alive\r\n\r\n"
		kept    = true
	)
	plain, headOnly := get("/"), requestText("HEAD", "/")
	for _, c := range []struct {
		name, request string
		handler       Handler
		wire          string // with | for CR LF
		kept          bool
	}{
		{"empty", plain, steps(), ok + "Content-Length: 0||", kept},
		{"writes are joined", plain, steps("write 01234", "write 56789"), okText + "Content-Length: 10||0123456789", kept},
		{"nothing after End", plain, steps("write a", "end", "write b", "status 500"), okText + "Content-Length: 1||a", kept},
		{"unnamed status", plain, steps("status 799"), "HTTP/1.1 799 |Content-Length: 0||", kept},
		{"HEAD", headOnly, steps("write abc"), okText + "Content-Length: 3||", kept},
		{"HEAD with a stated length", headOnly, steps("set Content-Length=9"), ok + "Content-Length: 9||", kept},
		{"HEAD with no body written", headOnly, steps(), ok + "|", kept},
		{"HEAD of a stream", headOnly, steps("flush", "write abc"), okText + "Transfer-Encoding: chunked||", kept},
		{"204", plain, steps("write a", "status 204", "set Content-Length=1"), "HTTP/1.1 204 No Content||", kept},
		{"205", plain, steps("status 205", "write a"), "HTTP/1.1 205 Reset Content|Content-Length: 0||", kept},
		{"304 flushed", plain, steps("status 304", "flush", "write a"), "HTTP/1.1 304 Not Modified||", kept},
		{"stream", plain, steps("write a", "flush", "set X=late", "write ", "write 0123456789"), okText + "Transfer-Encoding: chunked||1|a|a|0123456789|0||", kept},
		{"sized stream", plain, steps("set content-length= 2", "flush", "write a", "write bc", "write d"), okText + "Content-Length: 2||ad", kept},
		{"sized and short", plain, steps("set Content-Length=2", "write a"), okText + "Content-Length: 2|Connection: close||a", !kept},
		{"sized stream, short", plain, steps("set Content-Length=2", "flush", "write a"), okText + "Content-Length: 2||a", !kept},
		{"sized too late", plain, steps("write abc", "set Content-Length=1"), okText + "Content-Length: 3||abc", kept},
		{"length that is no number", plain, steps("set Content-Length=-1", "write a"), okText + "Content-Length: 1||a", kept},
		{"coding of the handler's", plain, steps("set Transfer-Encoding=chunked", "write a"), okText + "Content-Length: 1||a", kept},
		{"trailers", plain, steps("write a", "trailer Sum=1"), okText + "Transfer-Encoding: chunked||1|a|0|Sum: 1||", kept},
		{"set and add", plain, steps("add A=1", "add B=2", "add a=3", "set A=4", "add B=5"), ok + "B: 2|A: 4|B: 5|Content-Length: 0||", kept},
		{"own type", plain, steps("set content-type=a/b", "write a"), ok + "content-type: a/b|Content-Length: 1||a", kept},
		{"no type", plain, steps("set Content-Type=", "write a"), ok + "Content-Length: 1||a", kept},
		{"a value cannot split the reply", plain, steps("set A=1\r\nB: 2\r\n\r\n\x00\x7fé", "trailer C=\r\n\r\nx"), ok + "A: 1  B: 2      é|Transfer-Encoding: chunked||0|C:     x||", kept},
		{"the handler closes", plain, steps("set Connection=Close"), ok + "Content-Length: 0|Connection: close||", !kept},
		{"the client closes", get("/", "Connection: te, CLOSE"), steps("set Connection=keep-alive"), ok + "Content-Length: 0|Connection: close||", !kept},
		{"HTTP/1.0", old, steps("write a", "trailer B=1"), okText + "Content-Length: 1|Connection: close||a", !kept},
		{"HTTP/1.0 kept alive", oldKept, steps("write a"), okText + "Content-Length: 1|Connection: keep-alive||a", kept},
		{"HTTP/1.0 stream", oldKept, steps("flush", "write a"), okText + "Connection: close||a", !kept},
		{"aborted", plain, steps("set A=1", "write a", "abort"), "HTTP/1.1 500 Internal Server Error|Content-Type: text/plain; charset=utf-8|Content-Length: 19||the handler failed\n", kept},
		{"aborted stream", plain, steps("flush", "write a", "abort"), okText + "Transfer-Encoding: chunked||1|a|", !kept},
	} {
		t.Run(c.name, func(t *testing.T) {
			simulate(t, func(t *testing.T, s *rig) {
				client := s.serve(c.handler, nil).dial().send(c.request, c.request)
				require.NoError(t, client.CloseWrite())
				want := strings.ReplaceAll(c.wire, "|", "\r\n")
				if c.kept {
					want += want
				}
				assert.Equal(t, want, client.rest())
			})
		})
	}
}

func TestAbortedHTTP10StreamEndsInAReset(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		_, err := io.ReadAll(s.serve(steps("flush", "write a", "abort"), nil).dial().send("GET / HTTP/1.0\r\n\r\n"))
		assert.ErrorIs(t, err, syscall.ECONNRESET)
	})
}

func TestDateFollowsTheClock(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		c := s.serve(s.routes, nil).dial()
		for _, wait := range []time.Duration{300 * time.Millisecond, 699 * time.Millisecond, time.Millisecond, time.Minute} {
			pass(wait)
			assert.Equal(t, time.Now().UTC().Format(http.TimeFormat), c.send(get("/")).ok("/").Header.Get("Date"))
		}
		date := c.send(get("/ms/5000")).ok("/ms/5000").Header.Get("Date")
		assert.Equal(t, time.Now().UTC().Format(http.TimeFormat), date)
	})
}

// A request that has waited behind another is answered before the loop sleeps, in the same turn as the next to arrive.
func TestDateIsRightAfterASleepWithinOneTurn(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		c := s.serve(s.routes, nil).dial().send(get("/ms/10"), "DELETE / HTTP/1.1\r\nHost: h\r\n\r\n")
		c.ok("/ms/10")
		c.ok("/")
		pass(3 * time.Second)
		assert.Equal(t, time.Now().UTC().Format(http.TimeFormat), c.send(get("/")).ok("/").Header.Get("Date"))
	})
}

func TestHandlerCanReplaceOrOmitTheDate(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		c := s.serve(func(w *Response, r *Request) { w.SetHeader("date", r.RawQuery()) }, nil).dial()
		assert.Equal(t, []string{"today"}, c.send(get("/?today")).ok("").Header["Date"])
		assert.Empty(t, c.send(get("/")).ok("").Header["Date"])
	})
}

func TestWriteSaysWhyItRefuses(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		s.serve(func(w *Response, _ *Request) {
			w.SetHeader("Content-Length", "1")
			_, err := w.WriteString("ab")
			assert.ErrorIs(t, err, http.ErrContentLength)
			w.SetStatus(http.StatusNoContent)
			_, err = w.WriteString("a")
			assert.ErrorIs(t, err, http.ErrBodyNotAllowed)
		}, nil).dial().send(get("/")).expect(http.StatusNoContent, "")
	})
}

func TestFinishedDeferredReplyNeverReachesALaterRequest(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		c := s.serve(s.routes, nil).dial().send(get("/hold"))
		s.onLoop(func() { say(s.held[0], "first") })
		c.ok("first")
		c.send(post("/hold", "secret", "Connection: upgrade", "Upgrade: x"))
		s.onLoop(func() {
			w, r := s.held[0], (*Request)(s.held[0])
			steps("status 500", "set A=1", "add B=2", "trailer C=3", "flush", "abort", "end")(w, r)
			w.Defer()
			w.OnAbort(nil)
			w.OnDrain(nil)
			w.OnShutdown(nil)
			r.OnBody(nil)
			r.PauseBody()
			_, err := w.WriteString("stale")
			assert.ErrorIs(t, err, net.ErrClosed)
			assert.ErrorIs(t, w.Upgrade("x", reactor.BaseHandler{}), net.ErrClosed)
			assert.True(t, w.Full())
			assert.Equal(t, "GET /hold a", r.Method()+" "+r.Target()+" "+r.Host())
			assert.Empty(t, r.RawQuery()+r.Header("Upgrade")+string(r.Body()))
			assert.Same(t, (*Request)(s.held[1]).Conn(), r.Conn())
			say(s.held[1], "second")
		})
		assert.Len(t, c.ok("second").Header, 3)
	})
}

func TestHandlesKeptWithoutDeferNeverReachALaterRequest(t *testing.T) {
	for name, use := range map[string]func(*Response, *Request) string{
		"Response": func(w *Response, _ *Request) string { say(w, "stale"); return "" },
		"Request":  func(_ *Response, r *Request) string { return r.Header("Authorization") + r.Path() + string(r.Body()) },
		"both":     func(w *Response, r *Request) string { w.Defer(); w.Abort(); return r.Header("Authorization") },
	} {
		for _, onDone := range []func(*Request, Outcome){nil, func(*Request, Outcome) {}} {
			simulate(t, func(t *testing.T, s *rig) {
				var previous *Response
				s.serve(func(w *Response, r *Request) {
					if previous != nil {
						assert.Empty(t, use(previous, (*Request)(previous)), name)
					}
					previous = w
					s.routes(w, r)
				}, &Config{OnDone: onDone})
				c := s.dial()
				c.send(get("/1", "Authorization: alice")).ok("/1")
				c.send(post("/2", "b", "Authorization: bob")).ok("/2b")
				s.dial().send(get("/3", "Authorization: carol")).ok("/3")
				synctest.Wait()
				require.Len(t, s.reported, 2, name) // once for each handle
				assert.ErrorContains(t, s.reported[0], "Defer")
				s.reported = nil
			})
		}
	}
}

func TestPanicCostsOnlyItsOwnReply(t *testing.T) {
	for name, c := range map[string]struct {
		handler Handler
		value   string
	}{
		"handler":        {steps("set A=1", "write half", "boom"), "boom"},
		"interim status": {steps("status 100"), "100 is not a final status"},
		"header name":    {steps("set A\r\nB=1"), `"A\r\nB" is not a valid header name`},
		"OnBody":         {func(_ *Response, r *Request) { r.OnBody(func([]byte, bool) { panic("late") }) }, "late"},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, s *rig) {
				client := s.serve(func(w *Response, r *Request) {
					if r.Path() == "/bad" {
						c.handler(w, r)
						return
					}
					s.routes(w, r)
				}, nil).dial().send(get("/ms/1"), get("/bad"), get("/after"))
				client.ok("/ms/1")
				assert.Empty(t, client.expect(http.StatusInternalServerError, "the handler failed\n").Header["A"])
				client.ok("/after")
				assert.Contains(t, s.takePanic(), c.value)
			})
		})
	}
}

func TestPanicInStreamBodyIsRefused(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		s.serve(s.routes, &Config{StreamBody: func(r *Request) bool { panic(r.Path()) }})
		s.dial().send(post("/asked", get("/hidden"))).refused(message.ErrHandler)
		assert.Equal(t, "/asked", s.takePanic())
		synctest.Wait()
		assert.Empty(t, s.served)
	})
}

func TestGoroutineCheckNamesTheCall(t *testing.T) {
	offLoop := func(name string, call func()) {
		recovered := make(chan string)
		go func() {
			defer func() { recovered <- fmt.Sprint(recover()) }()
			call()
		}()
		assert.Contains(t, <-recovered, "http1."+name+" ")
	}
	handler := func(w *Response, r *Request) {
		client := NewClient(r.Conn().Loop(), nil)
		for name, call := range map[string]func(){
			"Response.SetStatus": func() { w.SetStatus(http.StatusOK) },
			"Response.SetHeader": func() { w.SetHeader("A", "b") },
			"Response.Write":     func() { _, _ = w.WriteString("x") },
			"Response.Flush":     w.Flush,
			"Response.Defer":     w.Defer,
			"Response.End":       w.End,
			"Request.OnBody":     func() { r.OnBody(func([]byte, bool) {}) },
			"Client.Do":          func() { client.Do(t.Context(), ClientRequest{}, func(*Reply, error) {}) },
		} {
			offLoop(name, call)
		}
		greet(w, r)
	}
	pipeline(t, handler, simpleRequest, 1, reactor.WithGoroutineCheck())()
}

func TestRequestLeavesNothingForTheNext(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		c := s.serve(func(w *Response, r *Request) {
			if r.Method() == http.MethodPost {
				steps("set Content-Type=a/b", "set Date=today", "set Content-Length=x", "write "+string(r.Body()), "end")(w, r)
				return
			}
			_, _ = fmt.Fprint(w, r.Target(), len(r.Body()), r.ContentLength(), r.Header("Upgrade"))
		}, nil).dial()
		c.send(post("/a%20?b", "hi", "Upgrade: x")).ok("hi")
		next := c.send(get("/")).ok("/0 0")
		assert.Equal(t, "text/plain; charset=utf-8", next.Header.Get("Content-Type"))
		assert.Equal(t, time.Now().UTC().Format(http.TimeFormat), next.Header.Get("Date"))
	})
}
