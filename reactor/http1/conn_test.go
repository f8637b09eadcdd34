package http1

import (
	"bufio"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/h1/httpwire"
	"github.com/evloop/evloop/reactor/http1/internal/message"
)

func TestPipelinedRepliesLeaveInRequestOrder(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		start, targets := time.Now(), []string{"/ms/30", "/ms/10", "/now", "/ms/20"}
		c := s.serve(s.routes, nil).dial()
		for _, target := range targets {
			c.send(get(target))
		}
		for _, target := range targets {
			c.ok(target)
		}
		assert.Equal(t, 30*time.Millisecond, time.Since(start), "they wait side by side")
	})
}

func TestUnsafeRequestRunsAlone(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		start := time.Now()
		c := s.serve(s.routes, nil).dial().send(get("/ms/10"), requestText("DELETE", "/ms/20"), get("/ms/40"))
		c.ok("/ms/10")
		c.ok("/ms/20")
		c.ok("/ms/40")
		assert.Equal(t, 70*time.Millisecond, time.Since(start))
	})
}

func TestNothingAfterARefusalIsARequest(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		s.serve(s.routes, &Config{MaxTarget: 100, MaxHeader: 400, MaxBody: 1000})
		faults := []struct {
			input  string
			status int
			fault  *httpwire.Error
		}{
			{"GET  / HTTP/1.1\r\n", 400, httpwire.ErrRequestLine},
			{postHead + "Content-Length: 0\r\n" + chunked + "\r\n\r\n", 400, httpwire.ErrAmbiguous},
			{postHead + "X: a\nContent-Length: 1\r\n\r\n", 400, httpwire.ErrMixedEndings},
			{chunkedHead + "1\nx", 400, httpwire.ErrLineEnding},
			{"PROXY TCP4 10.0.0.1 10.0.0.2 1 2\r\n", 400, httpwire.ErrProxyHeader},
			{chunkedHead + "3e9\r\n", 413, httpwire.ErrBodySize},
			{"GET /" + strings.Repeat("a", 100), 414, httpwire.ErrTargetSize},
			{postHead + "Expect: tea\r\n", 417, httpwire.ErrExpect},
			{getHead + "X: " + strings.Repeat("a", 400), 431, httpwire.ErrHeaderSize},
			{"CONNECT b:443 HTTP/1.1\r\n", 501, httpwire.ErrConnect},
			{"GET / HTTP/2.0\r\n", 505, httpwire.ErrVersion},
		}
		for _, bad := range faults {
			c := s.dial().send(get("/ms/1"), bad.input, get("/hidden"))
			c.ok("/ms/1")
			c.refused(&message.Refusal{Status: bad.status, Reason: bad.fault.Reason})
		}
		synctest.Wait()
		assert.Equal(t, slices.Repeat([]string{"/ms/1"}, len(faults)), s.served)
	})
}

func TestNothingAfterConnectionCloseIsARequest(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		c := s.serve(s.routes, nil).dial().send(get("/ms/1", "Connection: close"), get("/hidden"))
		c.ok("/ms/1")
		c.closed()
		assert.Equal(t, []string{"/ms/1"}, s.served)
	})
}

func TestRefusalOfHEADHasNoBody(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		c := s.serve(s.routes, nil).dial().send("HEAD / HTTP/1.1\r\n\r\n")
		assert.Equal(t, http.StatusBadRequest, c.begin("HEAD").StatusCode)
		c.closed()
	})
}

func TestRefusalReachesAClientThatKeepsSending(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		c := s.serve(s.routes, &Config{MaxBody: 10}).dial().send(requestText("POST", "/", "Content-Length: 2000000"))
		for range 20 {
			c.send(strings.Repeat("x", 100000))
			pass(time.Second)
		}
		c.refused(httpwire.ErrBodySize.Refusal())
	})
}

func TestRefusedClientCannotSendForEver(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		c := s.serve(s.routes, nil).dial().send(requestText("PUT", "/", "Content-Length: 99999999999"))
		for range 40 {
			_, _ = c.Write([]byte("x"))
			pass(time.Second)
		}
		assert.Zero(t, s.openConns())
	})
}

func TestDefaultSizeLimits(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		s.serve(steps(), nil)
		target, cookie := "/"+strings.Repeat("a", 16<<10-1), "Cookie: "+strings.Repeat("a", 63<<10)
		s.dial().send(get(target)).ok("")
		s.dial().send(get(target + "a")).refused(httpwire.ErrTargetSize.Refusal())
		s.dial().send(get("/", cookie)).ok("")
		s.dial().send(get("/", cookie+strings.Repeat("a", 1<<10))).refused(httpwire.ErrHeaderSize.Refusal())
		s.dial().send(requestText("PUT", "/", "Expect: 100-continue", "Content-Length: 16777216")).expect(http.StatusContinue, "")
		s.dial().send(requestText("PUT", "/", "Content-Length: 16777217")).refused(httpwire.ErrBodySize.Refusal())
	})
}

func TestClientThatNeverReadsCostsBoundedMemory(t *testing.T) {
	for name, first := range map[string]string{"prompt replies": "", "behind a deferred one": get("/hold")} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, s *rig) {
				c := s.serve(func(w *Response, r *Request) {
					s.routes(w, r)
					_, _ = w.WriteString(strings.Repeat("x", 16<<10))
				}, nil).dial()
				assert.Less(t, c.send(first).flood(get("/"), 8<<20), 1<<20)
				synctest.Wait()
				assert.Less(t, len(s.served), 20)
				assert.Equal(t, http.StatusOK, s.dial().send(get("/")).begin("GET").StatusCode)
			})
		})
	}
}

func TestPipelineResumesWhenTheClientReads(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		const requests = 3000
		c := s.serve(s.routes, nil).dial()
		go func() {
			out := bufio.NewWriter(c)
			for i := range requests {
				_, _ = out.WriteString(get(fmt.Sprint("/", i)))
			}
			assert.NoError(t, errors.Join(out.Flush(), c.CloseWrite()))
		}()
		pass(time.Second)
		for i := range requests {
			c.ok(fmt.Sprint("/", i))
		}
		c.closed()
	})
}

func TestRequestsInFlightAreLimited(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		c := s.serve(s.routes, &Config{MaxInFlight: 2}).dial().send(strings.Repeat(get("/hold"), 4))
		s.onLoop(func() {
			assert.Len(t, s.held, 2)
			say(s.held[0], "1")
		})
		c.ok("1")
		require.Len(t, s.held, 3)
		pass(2 * time.Minute)
		s.onLoop(func() {
			say(s.held[1], "2")
			say(s.held[2], "3")
		})
		c.ok("2")
		c.ok("3")
		c.refused(errInFlight)
	})
}

func TestRequestsBehindAnAbortAreNotServed(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		s.serve(func(w *Response, r *Request) {
			s.routes(w, r)
			r.Conn().Abort(nil)
		}, nil).dial().send(get("/first"), requestText("DELETE", "/second"))
		assert.Zero(t, s.openConns())
		assert.Equal(t, []string{"/first"}, s.served)
	})
}

// A sniffer gives a connection to HTTP once it has seen a first line.
type sniffer struct {
	reactor.BaseHandler
	server *Server
}

func (h sniffer) OnData(c *reactor.Conn, data []byte) int {
	c.SetHandler(h.server.NewHandler())
	return len("HELLO\n")
}

func TestServerTakesOverAnOpenConnection(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		h := sniffer{server: NewServer(s.loop, s.routes, nil)}
		s.run(func() reactor.Handler { return h }, nil)
		s.dial().send("HELLO\n", get("/a")).ok("/a")
		s.dial().send("HELLO\n").refused(message.ErrSlowHeader)
	})
}
