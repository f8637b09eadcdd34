package middleware

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor/http1"
	"github.com/evloop/evloop/reactor/promise"
	"github.com/evloop/evloop/reactor/route"
	"github.com/evloop/evloop/reactor/websocket"
)

// long is more than a connection and a stream's window hold, unless it is compressed.
var long = strings.Repeat(page, 100)

// A kind is a way to answer with the request's body, and then long. Those that can wait do so for a second first.
type kind func(r *rig, dir string) http1.Handler

var kinds = map[string]kind{
	"plain": func(*rig, string) http1.Handler {
		return func(w *http1.Response, r *http1.Request) { _, _ = w.WriteString(string(r.Body()) + long) }
	},
	"deferred": deferred,
	"Async": func(r *rig, _ string) http1.Handler {
		return http1.Async(func(task *promise.Task, w *http1.Response, req *http1.Request) error {
			if _, err := promise.Await(task, promise.Sleep(r.loop, time.Second)); err != nil {
				return err
			}
			_, err := w.WriteString(string(req.Body()) + long)
			return err
		})
	},
	"proxy": func(r *rig, _ string) http1.Handler {
		proxy, err := http1.NewProxy(r.loop, []string{"http://" + r.listen(deferred(r, ""), nil)}, nil)
		require.NoError(r, err)
		return proxy
	},
	"files": func(r *rig, dir string) http1.Handler {
		return http1.FilesWith(r.loop, http1.FilesConfig{Dir: dir, NotFound: deferred(r, "")})
	},
	"adapter": func(*rig, string) http1.Handler {
		return http1.Adapt(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			select {
			case <-time.After(time.Second):
				_, _ = io.WriteString(w, string(body)+long)
			case <-r.Context().Done():
			}
		}), nil)
	},
}

func deferred(r *rig, _ string) http1.Handler {
	return func(w *http1.Response, req *http1.Request) {
		w.Defer()
		timer := r.loop.SetTimeout(time.Second, func() {
			_, _ = w.WriteString(string(req.Body()) + long)
			w.End()
		})
		w.OnAbort(func(error) { timer.Stop() })
	}
}

// A layer is something to put in front of a handler.
type layer func(r *rig, next http1.Handler) http1.Handler

var layers = map[string]layer{
	"Compress": func(_ *rig, next http1.Handler) http1.Handler { return Compress(next, nil) },
	"CORS":     func(_ *rig, next http1.Handler) http1.Handler { return CORS(next, CORSConfig{Origins: []string{"*"}}) },
	"RateLimit": func(_ *rig, next http1.Handler) http1.Handler {
		return RateLimit(next, NewLimiter(LimitConfig{Requests: 10}))
	},
	"Timeout": func(_ *rig, next http1.Handler) http1.Handler { return Timeout(next, time.Minute) },
	"MaxBody": func(_ *rig, next http1.Handler) http1.Handler { return MaxBody(next, 1<<20) },
	"route": func(_ *rig, next http1.Handler) http1.Handler {
		mux := route.New()
		mux.Handle("/{name}", next)
		return mux.Serve
	},
	"wait": func(r *rig, next http1.Handler) http1.Handler {
		return http1.Streaming(func(w *http1.Response, _ *http1.Request) {
			w.Defer()
			r.loop.SetTimeout(time.Second, func() { w.Continue(next) })
		})
	},
	"await": func(r *rig, next http1.Handler) http1.Handler {
		return http1.Streaming(http1.Async(func(task *promise.Task, w *http1.Response, _ *http1.Request) error {
			_, err := promise.Await(task, promise.Sleep(r.loop, time.Second))
			w.Continue(next)
			return err
		}))
	},
}

func allLayers(r *rig, next http1.Handler) http1.Handler {
	for _, name := range []string{"MaxBody", "await", "route", "Timeout", "wait", "RateLimit", "CORS", "Compress"} {
		next = layers[name](r, next)
	}
	return next
}

func behindEachLayer(t *testing.T, test func(r *rig, name string, wrap layer)) {
	for name, wrap := range layers {
		t.Run(name, func(t *testing.T) { onBothProtocols(t, func(r *rig) { test(r, name, wrap) }) })
	}
	t.Run("all", func(t *testing.T) { onBothProtocols(t, func(r *rig) { test(r, "all", allLayers) }) })
}

// serveCounting serves h, and returns a check that each of n exchanges has ended once, and left nothing behind.
func (r *rig) serveCounting(h http1.Handler) (ended func(n int) []http1.Outcome) {
	var outcomes []http1.Outcome
	var contexts []context.Context
	r.serve(http1.Streaming(func(w *http1.Response, req *http1.Request) {
		contexts = append(contexts, req.Context())
		w.OnDone(func(o http1.Outcome) { outcomes = append(outcomes, o) })
		w.Continue(h)
	}), nil)
	return func(n int) []http1.Outcome {
		pass(10 * time.Second)
		require.Len(r, outcomes, n)
		for _, ctx := range contexts {
			assert.Error(r, ctx.Err())
		}
		stats := r.loop.Stats()
		assert.Zero(r, stats.Jobs+int(stats.Queued))
		assert.Less(r, stats.Held, int64(len(long)/2))
		return outcomes
	}
}

func TestEachKindOfHandlerWorksBehindEachMiddleware(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "a.txt"), []byte(long), 0o600))
	for name, kind := range kinds {
		t.Run(name+"/stays", func(t *testing.T) {
			behindEachLayer(t, func(r *rig, layer string, wrap layer) {
				ended := r.serveCounting(wrap(r, kind(r, dir)))
				upload := strings.Repeat("up ", 30_000)
				for _, step := range [][2]string{{http.MethodGet, ""}, {http.MethodPost, upload}, {http.MethodGet, ""}} {
					got := r.do(r.request(r.Context(), step[0], "/a.txt", strings.NewReader(step[1]), acceptGzip, "Origin: https://a.test"))
					require.Equal(r, http.StatusOK, got.status)
					require.True(r, got.body == step[1]+long, "%s gave %d bytes", step[0], len(got.body))
					assert.Equal(r, layer == "Compress" || layer == "all", got.Get("Content-Encoding") == "gzip")
					assert.Equal(r, layer == "CORS" || layer == "all", got.Get("Access-Control-Allow-Origin") == "*")
				}
				for _, outcome := range ended(3) {
					assert.NoError(r, outcome.Err)
				}
			})
		})
		t.Run(name+"/leaves", func(t *testing.T) {
			behindEachLayer(t, func(r *rig, _ string, wrap layer) {
				ended := r.serveCounting(wrap(r, kind(r, dir)))
				// It leaves in each wait, in the middle of its upload, and with the reply unread.
				for _, patience := range []time.Duration{time.Second / 2, 3 * time.Second / 2, 5 * time.Second} {
					r.leaveAfter(patience, http.MethodGet, nil)
				}
				stalled, upload := io.Pipe()
				time.AfterFunc(5*time.Second, func() { _ = upload.CloseWithError(context.Canceled) })
				r.leaveAfter(5*time.Second, http.MethodPost, io.MultiReader(strings.NewReader("half"), stalled))
				ended(4)
				assert.True(r, r.get("/a.txt", acceptGzip).body == long, "the next client was harmed")
				assert.NoError(r, ended(5)[4].Err)
			})
		})
	}
}

func (r *rig) leaveAfter(d time.Duration, method string, body io.Reader) {
	ctx, cancel := context.WithTimeout(r.Context(), d)
	defer cancel()
	res, err := r.transport.RoundTrip(r.request(ctx, method, "/a.txt", body, acceptGzip))
	<-ctx.Done()
	if err == nil {
		_ = res.Body.Close()
	}
}

type socketEcho struct {
	websocket.BaseHandler
	open *int
}

func (e socketEcho) OnOpen(*websocket.Conn)                           { *e.open++ }
func (e socketEcho) OnClose(*websocket.Conn, websocket.Status, error) { *e.open-- }

func (socketEcho) OnMessage(c *websocket.Conn, kind websocket.Kind, msg []byte) {
	_ = c.Send(kind, msg)
}

func TestWebSocketWorksBehindEachMiddleware(t *testing.T) {
	handshake := []string{"Connection: Upgrade", "Upgrade: websocket", "Sec-WebSocket-Version: 13", "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==", acceptGzip}
	behindEachLayer(t, func(r *rig, _ string, wrap layer) {
		open := 0
		ended := r.serveCounting(wrap(r, func(w *http1.Response, req *http1.Request) {
			_ = websocket.Upgrade(w, req, socketEcho{open: &open}, nil)
		}))
		if r.http2 { // It has no upgrades, so a browser opens a connection of HTTP/1.1 instead.
			got := r.get("/ws", handshake[2:]...)
			assert.Equal(r, 4, got.status/100, fmt.Sprint(got))
			r.leaveAfter(time.Second/2, http.MethodGet, nil)
			ended(2)
			return
		}
		res, err := r.transport.RoundTrip(r.request(r.Context(), http.MethodGet, "/ws", nil, handshake...))
		require.NoError(r, err)
		require.Equal(r, http.StatusSwitchingProtocols, res.StatusCode)
		for range 10 { // It outlasts the Timeout.
			pass(7 * time.Second)
			_, err = res.Body.(io.Writer).Write([]byte("\x81\x82\x00\x00\x00\x00hi"))
			require.NoError(r, err)
			echo := make([]byte, 4)
			_, err = io.ReadFull(res.Body, echo)
			require.NoError(r, err)
			require.Equal(r, "\x81\x02hi", string(echo))
		}
		synctest.Wait()
		assert.Equal(r, 1, open)
		require.NoError(r, res.Body.Close())

		ctx, cancel := context.WithTimeout(r.Context(), time.Second/2)
		defer cancel()
		if res, err := r.transport.RoundTrip(r.request(ctx, http.MethodGet, "/ws", nil, handshake...)); err == nil {
			_ = res.Body.Close()
		}
		ended(2)
		assert.Zero(r, open)
	})
}
