package http1

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor/http1/internal/h1/httpwire"
)

func (s *rig) adapt(h http.HandlerFunc) *rig {
	return s.serve(Adapt(h, nil), &Config{StreamBody: streamAll})
}

func TestAdaptedRequestIsAsNetHTTPWouldMakeIt(t *testing.T) {
	for _, cfg := range []*Config{nil, {StreamBody: streamAll}} {
		simulate(t, func(t *testing.T, s *rig) {
			mux := http.NewServeMux()
			mux.HandleFunc("POST /users/{name}", func(w http.ResponseWriter, r *http.Request) {
				body, err := io.ReadAll(r.Body)
				assert.NoError(t, err)
				fmt.Fprintln(w, r.PathValue("name"), r.FormValue("q"), r.Host, r.Header["X-A"], r.ContentLength, string(body), r.Trailer.Get("Sum"))
				fmt.Fprintln(w, r.RemoteAddr, r.Context().Value(http.LocalAddrContextKey), r.TLS)
			})
			c := s.serve(Adapt(mux, nil), cfg).dial()
			addrs := fmt.Sprintln(c.LocalAddr(), s.addr, nil)
			c.send("\r\n", post("/users/a%20b?q=1", "hi", "x-a: 1", "X-A: 2")).ok("a b 1 a [1 2] 2 hi \n" + addrs)
			c.send(requestText("POST", "/users/c", chunked), "1\r\nh\r\n1\r\no\r\n0\r\nsum: 7\r\n\r\n").ok("c  a [] -1 ho 7\n" + addrs)
			c.send(get("/users/c")).expect(http.StatusMethodNotAllowed, "Method Not Allowed\n")
			c.send(get("http://a%41/")).expect(http.StatusBadRequest, "the target or a header is malformed\n")
		})
	}
}

func TestAdaptedReplyFollowsNetHTTPsConventions(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		c := s.adapt(func(w http.ResponseWriter, _ *http.Request) {
			w.Header()["Date"] = nil
			w.Header()["Not a name"] = []string{"1"}
			w.Header()["Set-Cookie"] = []string{"a", "b\r\nX: 1"}
			w.Header().Set("Trailer", "Sum")
			w.WriteHeader(http.StatusCreated)
			w.WriteHeader(http.StatusTeapot)
			w.Header().Set("Late", "1")
			_, _ = io.WriteString(w, "<html>")
			w.Header().Set("Sum", "7")
			w.Header().Set(http.TrailerPrefix+"Extra", "8")
		}).dial()
		res := c.send(get("/")).expect(http.StatusCreated, "<html>")
		assert.Equal(t, http.Header{"Content-Type": {"text/html; charset=utf-8"}, "Set-Cookie": {"a", "b  X: 1"}}, res.Header)
		assert.Equal(t, http.Header{"Sum": {"7"}, "Extra": {"8"}}, res.Trailer)
	})
}

func TestAdaptedFileServer(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		content := pattern(1 << 20)
		files := fstest.MapFS{"big": {Data: []byte(content), ModTime: time.Now()}}
		c := s.adapt(http.FileServerFS(files).ServeHTTP).dial()
		res := c.send(get("/big")).ok(content)
		assert.EqualValues(t, len(content), res.ContentLength)
		assert.EqualValues(t, len(content), c.send(requestText("HEAD", "/big")).begin("HEAD").ContentLength)
		c.send(get("/big", "Range: bytes=10-19")).expect(http.StatusPartialContent, content[10:20])
		c.send(get("/big", "If-Modified-Since: "+res.Header.Get("Last-Modified"))).expect(http.StatusNotModified, "")
		c.send(get("/none")).expect(http.StatusNotFound, "404 page not found\n")
	})
}

func TestAdaptedHandlerIsSparedALargeBodyForHEAD(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		c := s.adapt(func(w http.ResponseWriter, r *http.Request) {
			if _, err := io.WriteString(w, pattern(1<<20)); r.Method == http.MethodHead {
				assert.ErrorIs(t, err, http.ErrBodyNotAllowed)
			}
		}).dial().send(requestText("HEAD", "/"), get("/"))
		assert.Equal(t, "text/plain; charset=utf-8", c.begin("HEAD").Header.Get("Content-Type"))
		c.ok(pattern(1 << 20))
	})
}

func TestAdaptedHandlerFlushesAndLearnsOfADeparture(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		ended := make(chan error)
		c := s.adapt(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.WriteString(w, "first")
			w.(http.Flusher).Flush()
			<-r.Context().Done()
			assert.ErrorIs(t, http.NewResponseController(w).Flush(), ErrClientGone)
			ended <- context.Cause(r.Context())
		}).dial()
		assert.Equal(t, "first", readText(t, c.send(get("/")).begin("GET").Body, 5))
		require.NoError(t, c.Close())
		assert.ErrorIs(t, <-ended, ErrClientGone)
	})
}

func TestAdaptedWriteWaitsForTheClient(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		var written atomic.Int64
		ended := make(chan error)
		s.adapt(func(w http.ResponseWriter, _ *http.Request) {
			for {
				n, err := w.Write(make([]byte, 10000))
				if written.Add(int64(n)); err != nil {
					ended <- err
					return
				}
			}
		}).dial().send(get("/"))
		assert.ErrorIs(t, <-ended, ErrClientGone)
		assert.Less(t, written.Load(), int64(400<<10))
	})
}

func TestAdaptedBodyArrivesAsFastAsItIsRead(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		const size = 2 << 20
		c := s.adapt(func(w http.ResponseWriter, r *http.Request) {
			time.Sleep(time.Hour)
			n, err := io.Copy(io.Discard, r.Body)
			assert.NoError(t, r.Body.Close())
			_, closedErr := r.Body.Read(make([]byte, 1))
			assert.ErrorIs(t, closedErr, http.ErrBodyReadAfterClose)
			fmt.Fprint(w, n, err)
		}).dial()
		sent := c.send(requestText("PUT", "/", fmt.Sprint("Content-Length: ", size))).flood("x", size)
		assert.Less(t, sent, 512<<10)
		c.send(strings.Repeat("x", size-sent)).ok(fmt.Sprint(size, nil))
	})
}

func TestAdaptedEchoIsFullDuplex(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		body := pattern(2 << 20)
		c := s.adapt(func(w http.ResponseWriter, r *http.Request) {
			assert.NoError(t, http.NewResponseController(w).EnableFullDuplex())
			_, err := io.Copy(w, r.Body)
			assert.NoError(t, err)
		}).dial()
		go func() { _, _ = io.WriteString(c, post("/", body)) }()
		c.ok(body)
	})
}

func TestAdaptedHandlerInvitesTheBodyByReadingIt(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		failure := make(chan error, 1)
		s.adapt(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/read" {
				_, err := io.Copy(w, r.Body)
				failure <- err
			}
		})
		s.dial().send(requestText("PUT", "/", "Expect: 100-continue", "Content-Length: 2")).ok("")

		c := s.dial()
		c.send(requestText("PUT", "/read", "Expect: 100-continue", chunked)).expect(http.StatusContinue, "")
		c.send("2\r\nhi\r\n?").refused(httpwire.ErrChunkSize.Refusal())
		assert.ErrorIs(t, <-failure, ErrBodyRefused, "a broken body must not look complete")
	})
}

func TestAdapterBoundsItsConcurrency(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		var started atomic.Int32
		s.serve(Adapt(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
			started.Add(1)
			time.Sleep(time.Second)
		}), &AdapterConfig{MaxRunning: 2, MaxWaiting: 2}), nil)
		var clients []*client
		for range 5 {
			clients = append(clients, s.dial().send(get("/")))
			synctest.Wait()
		}
		assert.EqualValues(t, 2, started.Load())
		clients[4].expect(http.StatusServiceUnavailable, "too many requests are waiting\n")
		require.NoError(t, clients[2].Reset())
		for _, i := range []int{0, 1, 3} {
			clients[i].ok("")
		}
		assert.EqualValues(t, 3, started.Load(), "a request whose client has gone is never started")
		clients[4].send(get("/")).ok("")
	})
}

func TestAdaptedHandlerThatDoesNotReturnGives500(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		c := s.serve(Adapt(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch r.URL.Path {
			case "/panic":
				panic("boom")
			case "/exit":
				runtime.Goexit()
			}
		}), &AdapterConfig{MaxRunning: 1, MaxWaiting: 1}), nil).dial()
		for _, target := range []string{"/panic", "/exit"} {
			c.send(get(target)).expect(http.StatusInternalServerError, "the handler failed\n")
		}
		c.send(get("/")).ok("")
		assert.Equal(t, "boom", s.takePanic())
	})
}

// A brokenUpstream fails part way through a body of unknown length.
type brokenUpstream struct{}

func (brokenUpstream) RoundTrip(*http.Request) (*http.Response, error) {
	body := io.MultiReader(strings.NewReader("half"), iotest.ErrReader(io.ErrUnexpectedEOF))
	return &http.Response{StatusCode: http.StatusOK, ContentLength: -1, Body: io.NopCloser(body)}, nil
}

func TestAdaptedProxyDoesNotPassABrokenReplyAsComplete(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		proxy := &httputil.ReverseProxy{Rewrite: func(*httputil.ProxyRequest) {}, Transport: brokenUpstream{}, ErrorLog: log.New(io.Discard, "", 0)}
		body, err := io.ReadAll(s.adapt(proxy.ServeHTTP).dial().send(get("/")).begin("GET").Body)
		assert.Equal(t, "half", string(body))
		assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
	})
}
