package http1

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/reactortest"
)

// A contract is a handler and a client, which must fare alike under net/http and the adapter.
type contract struct {
	request string
	then    func(*client)                                    // a second after the request
	handle  func(w http.ResponseWriter, r *http.Request) any // its result is compared too
	want    string                                           // in the transcript
}

func closeWrite(c *client) { require.NoError(c.t, c.CloseWrite()) }

// readBody says how much of a body could be read, and what kind of error ended it.
func readBody(body io.Reader) string {
	n, err := io.Copy(io.Discard, body)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = os.ErrDeadlineExceeded
	}
	return fmt.Sprint(n, " ", err)
}

func hijackAndEcho(w http.ResponseWriter, greeting string) any {
	conn, rw, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return err
	}
	defer conn.Close()
	_, _ = io.WriteString(conn, greeting)
	line, _ := rw.ReadString('!')
	_, _ = io.WriteString(conn, line)
	_, err = w.Write([]byte("late"))
	return err
}

const switchedToLines = "HTTP/1.1 101 Switching Protocols\r\nUpgrade: lines\r\n\r\n"

var contracts = map[string]contract{
	"OPTIONS *": {request: requestText("OPTIONS", "*"), want: "200", handle: func(w http.ResponseWriter, _ *http.Request) any { return "called" }},
	"early hints": {request: get("/"), want: "103 map[Link:[a]]", handle: func(w http.ResponseWriter, _ *http.Request) any {
		w.Header().Set("Link", "a")
		w.Header().Set("Content-Length", "2")
		w.WriteHeader(http.StatusEarlyHints)
		w.WriteHeader(http.StatusProcessing)
		_, err := io.WriteString(w, "hi")
		return err
	}},
	"own 100 Continue": {request: requestText("PUT", "/", "Expect: 100-continue", "Content-Length: 2"), want: "2 <nil>",
		then: func(c *client) { c.send("hi") },
		handle: func(w http.ResponseWriter, r *http.Request) any {
			w.WriteHeader(http.StatusContinue)
			return readBody(r.Body)
		}},
	"304 has no type": {request: get("/"), want: "304 map[]", handle: func(w http.ResponseWriter, _ *http.Request) any {
		w.Header().Set("Content-Type", "a/b")
		w.WriteHeader(http.StatusNotModified)
		_, err := io.WriteString(w, "hi")
		return err
	}},
	"forbidden trailers": {request: get("/"), want: "map[Sum:[7]]", handle: func(w http.ResponseWriter, _ *http.Request) any {
		w.Header().Set("Trailer", "sum, Host, If-Match, content-type")
		_, err := io.WriteString(w, "hi")
		for _, name := range []string{"Sum", "Host", "If-Match", "Content-Type"} {
			w.Header().Set(name, "7")
		}
		return err
	}},
	"abort before the reply": {request: get("/"), want: "no reply", handle: func(w http.ResponseWriter, _ *http.Request) any {
		_, _ = io.WriteString(w, "half")
		panic(http.ErrAbortHandler)
	}},
	"abort in a stream": {request: get("/"), want: `"half" unexpected EOF`, handle: func(w http.ResponseWriter, _ *http.Request) any {
		_, _ = io.WriteString(w, "half")
		w.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	}},
	"body cut short": {request: requestText("PUT", "/", "Content-Length: 9") + "abc", then: closeWrite, want: "3 unexpected EOF",
		handle: func(w http.ResponseWriter, r *http.Request) any {
			time.Sleep(2 * time.Second)
			w.Header().Set("Connection", "close")
			return readBody(r.Body)
		}},
	"chunks cut short": {request: requestText("PUT", "/", chunked) + "3\r\nabc\r\n", then: closeWrite, want: "3 unexpected EOF",
		handle: func(w http.ResponseWriter, r *http.Request) any { return readBody(r.Body) }},
	"MaxBytesReader": {request: post("/", "abcdef"), want: "close:true", handle: func(w http.ResponseWriter, r *http.Request) any {
		r.Body = http.MaxBytesReader(w, r.Body, 2)
		return readBody(r.Body)
	}},
	"MaxBytesReader aside": {request: post("/", "abc"), want: "close:true", handle: func(w http.ResponseWriter, r *http.Request) any {
		defer w.WriteHeader(http.StatusRequestEntityTooLarge)
		return readBody(http.MaxBytesReader(w, r.Body, 2))
	}},
	"MaxBytesReader not reached": {request: post("/", "abc"), want: "next: 200", handle: func(w http.ResponseWriter, r *http.Request) any {
		r.Body = http.MaxBytesReader(w, r.Body, 3)
		return readBody(r.Body)
	}},
	"body unread": {request: post("/", "abc"), want: "next: 200", handle: func(w http.ResponseWriter, _ *http.Request) any {
		w.WriteHeader(http.StatusForbidden)
		return nil
	}},
	"read deadline": {request: requestText("PUT", "/", "Content-Length: 9") + "abc", want: "3 i/o timeout after 2s",
		handle: func(w http.ResponseWriter, r *http.Request) any {
			start := time.Now()
			time.AfterFunc(time.Second, func() { _ = http.NewResponseController(w).SetReadDeadline(start.Add(2 * time.Second)) })
			return fmt.Sprint(readBody(r.Body), " after ", time.Since(start))
		}},
	"read deadline beyond BodyTimeout": {request: requestText("PUT", "/", "Content-Length: 6") + "abc", want: "6 <nil>",
		then: func(c *client) { pass(time.Minute); c.send("def") },
		handle: func(w http.ResponseWriter, r *http.Request) any {
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(time.Hour))
			return readBody(r.Body)
		}},
	"read deadline lifted": {request: requestText("PUT", "/", "Content-Length: 6") + "abc", want: "6 <nil>",
		then: func(c *client) { pass(time.Hour); c.send("def") },
		handle: func(w http.ResponseWriter, r *http.Request) any {
			_ = http.NewResponseController(w).SetReadDeadline(time.Time{})
			return readBody(r.Body)
		}},
	"write deadline beyond WriteTimeout": {request: get("/"), want: "handler: <nil>",
		then: func(c *client) { pass(time.Minute) },
		handle: func(w http.ResponseWriter, _ *http.Request) any {
			_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(time.Hour))
			_, err := w.Write(make([]byte, 1<<20))
			return err
		}},
	"write deadline passed": {request: get("/"), want: "no reply", handle: func(w http.ResponseWriter, _ *http.Request) any {
		err := http.NewResponseController(w).SetWriteDeadline(time.Now().Add(time.Second))
		time.Sleep(2 * time.Second)
		return err
	}},
	"write deadline lifted": {request: get("/"), want: "next: 200", handle: func(w http.ResponseWriter, _ *http.Request) any {
		control := http.NewResponseController(w)
		err := errors.Join(control.SetWriteDeadline(time.Now().Add(time.Second)), control.SetWriteDeadline(time.Time{}))
		time.Sleep(2 * time.Second)
		return errors.Join(err, control.Flush())
	}},
	"write deadline while blocked": {request: get("/"), want: "true 500ms",
		then: func(c *client) { _ = c.Close() },
		handle: func(w http.ResponseWriter, _ *http.Request) any {
			start := time.Now()
			_ = http.NewResponseController(w).SetWriteDeadline(start.Add(time.Second / 2))
			_, err := w.Write(make([]byte, 1<<20))
			return fmt.Sprint(errors.Is(err, os.ErrDeadlineExceeded), time.Since(start))
		}},
	"CloseNotify": {request: get("/"), then: func(c *client) { _ = c.Close() }, want: "true context canceled",
		handle: func(w http.ResponseWriter, r *http.Request) any {
			gone := <-w.(http.CloseNotifier).CloseNotify() //nolint:staticcheck // Deprecated, and gin needs it.
			<-r.Context().Done()
			return fmt.Sprint(gone, " ", r.Context().Err())
		}},
	"hijack": {request: get("/", "Connection: close") + "early ", then: func(c *client) { c.send("late!") }, want: "early late!",
		handle: func(w http.ResponseWriter, _ *http.Request) any { return hijackAndEcho(w, switchedToLines) }},
	"hijack after 101": {request: get("/", "Connection: upgrade", "Upgrade: lines") + "hi!", want: `101 map[Upgrade:[lines]]`,
		handle: func(w http.ResponseWriter, _ *http.Request) any {
			w.Header().Set("Upgrade", "lines")
			w.WriteHeader(http.StatusSwitchingProtocols)
			return hijackAndEcho(w, "")
		}},
	"hijack with the body unread": {request: requestText("PUT", "/", "Content-Length: 6") + "abc", then: func(c *client) { c.send("de!") }, want: "abcde!",
		handle: func(w http.ResponseWriter, _ *http.Request) any { return hijackAndEcho(w, switchedToLines) }},
	"hijack that takes only what is buffered": {request: requestText("PUT", "/", "Content-Length: 6") + "abc", then: func(c *client) { c.send("def") }, want: "abcdef",
		handle: func(w http.ResponseWriter, _ *http.Request) any {
			time.Sleep(time.Second / 2)
			conn, rw, err := http.NewResponseController(w).Hijack()
			if err != nil {
				return err
			}
			defer conn.Close()
			_ = conn.SetDeadline(time.Now().Add(time.Second))
			body, _ := io.ReadAll(io.MultiReader(io.LimitReader(rw, int64(rw.Reader.Buffered())), conn))
			return string(body)
		}},
	"hijacked connection can half-close": {request: get("/"), then: closeWrite, want: "handler: <nil>",
		handle: func(w http.ResponseWriter, _ *http.Request) any {
			time.Sleep(3 * time.Second)
			conn, _, err := http.NewResponseController(w).Hijack()
			if err != nil {
				return err
			}
			defer conn.Close()
			_, _ = io.WriteString(conn, switchedToLines)
			return conn.(interface{ CloseWrite() error }).CloseWrite()
		}},
	"hijack of a half-closed client": {request: get("/"), then: closeWrite, want: "101 map[Upgrade:[lines]]",
		handle: func(w http.ResponseWriter, _ *http.Request) any {
			time.Sleep(3 * time.Second)
			return hijackAndEcho(w, switchedToLines)
		}},
}

// transcript plays a contract against the server that start begins, and returns what both sides saw.
func (k contract) transcript(t *testing.T, start func(*rig, http.HandlerFunc)) (seen string) {
	simulate(t, func(t *testing.T, s *rig) {
		results := make(chan any, 1)
		start(s, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/next" {
				results <- k.handle(w, r)
			}
		})
		c := s.dial().send(k.request)
		if pass(time.Second); k.then != nil {
			k.then(c)
		}
		pass(5 * time.Second)
		seen = describeReplies(c)
		_, _ = io.WriteString(c, get("/next")) // The server may have closed.
		seen += "\nnext: " + describeReplies(c)
		if synctest.Wait(); len(results) > 0 {
			seen += fmt.Sprint("\nhandler: ", <-results)
		}
	})
	return seen
}

func describeReplies(c *client) string {
	res, err := http.ReadResponse(c.in, nil)
	if err != nil {
		return "no reply"
	}
	defer res.Body.Close()
	res.Header.Del("Date")
	head := fmt.Sprint(res.StatusCode, " ", res.Header, " close:", res.Close)
	switch {
	case res.StatusCode == http.StatusSwitchingProtocols:
		return head + " " + c.rest()
	case res.StatusCode < http.StatusOK:
		return head + "\n" + describeReplies(c)
	}
	body, err := io.ReadAll(res.Body)
	for name, values := range res.Trailer {
		if values == nil {
			delete(res.Trailer, name)
		}
	}
	return fmt.Sprintf("%s %q %v %v", head, body, err, res.Trailer)
}

func TestAdapterKeepsNetHTTPsContract(t *testing.T) {
	for name, k := range contracts {
		t.Run(name, func(t *testing.T) {
			theirs := k.transcript(t, func(s *rig, h http.HandlerFunc) {
				ln, err := reactortest.Listen(s.t, "tcp", "127.0.0.1:0")
				require.NoError(s.t, err)
				server := &http.Server{Handler: h, ErrorLog: log.New(io.Discard, "", 0)}
				s.addr = ln.Addr().String()
				s.t.Cleanup(func() { _ = server.Close() })
				go func() { _ = server.Serve(ln) }()
			})
			assert.Contains(t, theirs, k.want)
			assert.Equal(t, theirs, k.transcript(t, func(s *rig, h http.HandlerFunc) { s.adapt(h) }))
		})
	}
}

func TestHijackWaitsForEarlierReplies(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		results := make(chan any, 1)
		adapted := Adapt(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { results <- hijackAndEcho(w, "raw ") }), nil)
		s.serve(func(w *Response, r *Request) {
			if r.Path() == "/hijack" {
				adapted(w, r)
				return
			}
			s.routes(w, r)
		}, nil)
		c := s.dial().send(get("/ms/100"), get("/hijack"), "hi!")
		c.ok("/ms/100")
		assert.Equal(t, "raw hi!", c.rest())
		assert.Equal(t, http.ErrHijacked, <-results)

		c = s.dial().send(get("/hold"), get("/hijack"))
		synctest.Wait()
		require.NoError(t, c.Reset())
		assert.ErrorIs(t, (<-results).(error), ErrClientGone)
	})
}

func TestAdaptedBodyOutlastsItsClient(t *testing.T) {
	for _, size := range []int{500, readAhead + 20_000} {
		for _, missing := range []int{0, 1} {
			for _, leave := range []func(*reactortest.Conn) error{(*reactortest.Conn).Close, (*reactortest.Conn).Reset} {
				simulate(t, func(t *testing.T, s *rig) {
					ended := make(chan error)
					c := s.adapt(func(_ http.ResponseWriter, r *http.Request) {
						time.Sleep(time.Hour)
						n, err := io.Copy(io.Discard, r.Body)
						assert.EqualValues(t, size, n)
						ended <- err
					}).dial()
					c.send(requestText("PUT", "/", fmt.Sprint("Content-Length: ", size+missing)), strings.Repeat("x", size))
					synctest.Wait()
					require.NoError(t, leave(c.Conn))
					assert.ErrorIs(t, <-ended, []error{nil, io.ErrUnexpectedEOF}[missing])
					pass(time.Minute)
					assert.Zero(t, s.loop.Stats().Held)
				})
			}
		}
	}
}

func TestAdaptedHandlerSeesTheConnectionsValue(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		adapted := Adapt(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, ConnValue(r.Context())) }), nil)
		s.serve(func(w *Response, r *Request) {
			r.Conn().SetValue("tenant")
			adapted(w, r)
		}, nil).dial().send(get("/")).ok("tenant")
		assert.Nil(t, ConnValue(context.Background()))
	})
}

func TestServersTimeoutsReturnWhenTheHandlerDoes(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		s.adapt(func(w http.ResponseWriter, r *http.Request) {
			control := http.NewResponseController(w)
			assert.NoError(t, errors.Join(control.SetReadDeadline(time.Time{}), control.SetWriteDeadline(time.Time{})))
			if r.Method == http.MethodGet {
				_, err := w.Write(make([]byte, 8<<20))
				assert.ErrorIs(t, err, reactor.ErrWriteTimeout, "with no deadline in its place, WriteTimeout stays")
			}
			time.Sleep(time.Minute)
		})
		s.dial().send(requestText("PUT", "/", "Content-Length: 9")).ok("")
		s.dial().send(get("/"))
		pass(2 * time.Minute)
		assert.Zero(t, s.openConns())
	})
}

func TestAdaptedHandlerStartsWithTheHeadersThatWereSetBefore(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		adapted := Adapt(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Cache-Control", "no-store")
			w.Header().Add("Vary", "Cookie")
			fmt.Fprint(w, w.Header().Get("X-Request-Id"))
		}), nil)
		res := s.serve(func(w *Response, r *Request) {
			w.SetHeader("x-request-id", "7")
			w.SetHeader("Content-Type", "application/json")
			w.SetHeader("Cache-Control", "max-age=60")
			w.SetHeader("Vary", "Origin")
			adapted(w, r)
		}, nil).dial().send(get("/")).ok("7")
		res.Header.Del("Date")
		assert.Equal(t, http.Header{
			"X-Request-Id": {"7"}, "Content-Type": {"application/json"}, "Cache-Control": {"no-store"},
			"Vary": {"Origin", "Cookie"}, "Content-Length": {"1"},
		}, res.Header)
	})
}
