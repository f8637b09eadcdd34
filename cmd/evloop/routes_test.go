package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1"
	"github.com/evloop/evloop/reactor/reactortest"
)

// A visitor is a client of one server.
type visitor struct {
	t      *testing.T
	client *http.Client
	site   string
}

// A page is a whole reply.
type page struct {
	status      int
	contentType string
	body        string
}

const plainText = "text/plain; charset=utf-8"

func (v visitor) open(ctx context.Context, method, target string, body io.Reader) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, v.site+target, body)
	require.NoError(v.t, err)
	if target == "/*" {
		req.URL.Opaque = "*"
	}
	return v.client.Do(req)
}

func (v visitor) fetch(method, target string, body io.Reader) page {
	v.t.Helper()
	res, err := v.open(v.t.Context(), method, target, body)
	require.NoError(v.t, err)
	defer res.Body.Close()
	content, err := io.ReadAll(res.Body)
	require.NoError(v.t, err)
	return page{res.StatusCode, res.Header.Get("Content-Type"), string(content)}
}

func (v visitor) get(target string) page {
	v.t.Helper()
	return v.fetch(http.MethodGet, target, nil)
}

// simulate runs test against the routes, on virtual time.
func simulate(t *testing.T, maxBody int64, test func(t *testing.T, v visitor, loop *reactor.Loop)) {
	synctest.Test(t, func(t *testing.T) {
		loop := reactortest.New(t)
		server := http1.NewServer(loop, newSite(loop, http1.FilesConfig{}), new(siteConfig(maxBody)))
		listener, err := loop.Listen("tcp", "127.0.0.1:0", server.NewHandler, nil)
		require.NoError(t, err)
		site := "http://" + listener.Addr().String()
		stopped := make(chan error)
		go func() { stopped <- loop.Run(context.Background()) }()
		defer func() {
			loop.Shutdown(time.Second)
			assert.NoError(t, <-stopped)
		}()
		transport := &http.Transport{DialContext: func(_ context.Context, network, addr string) (net.Conn, error) {
			return reactortest.Dial(t, network, addr)
		}}
		defer transport.CloseIdleConnections()
		test(t, visitor{t, &http.Client{Transport: transport}, site}, loop)
	})
}

func TestFixedRoutes(t *testing.T) {
	simulate(t, wholeBody, func(t *testing.T, v visitor, _ *reactor.Loop) {
		hello := page{http.StatusOK, plainText, "Hello, World!"}
		assert.Equal(t, hello, v.get("/"))
		assert.Equal(t, hello, v.get("/plaintext?ignored"))
		assert.Equal(t, hello, v.fetch(http.MethodPost, "/", strings.NewReader("ignored")))
		assert.Equal(t, page{http.StatusOK, plainText, ""}, v.fetch(http.MethodHead, "/", nil))
		assert.Equal(t, page{http.StatusOK, "application/json", `{"message":"Hello, World!"}`}, v.get("/json"))
		assert.Equal(t, page{status: http.StatusOK}, v.fetch(http.MethodOptions, "/*", nil))
		assert.Equal(t, http.StatusNotImplemented, v.fetch(http.MethodTrace, "/", nil).status)
		for _, target := range []string{"/nothing", "/json/", "/files/", "/<script>"} {
			assert.Equal(t, page{http.StatusNotFound, plainText, "not found\n"}, v.get(target))
		}
	})
}

// unsized hides a body's length, so that it is sent in chunks.
func unsized(body string) io.Reader { return io.MultiReader(strings.NewReader(body)) }

func TestEchoReturnsTheBodyAsPlainData(t *testing.T) {
	for _, maxBody := range []int64{wholeBody, 1 << 40} {
		simulate(t, maxBody, func(t *testing.T, v visitor, _ *reactor.Loop) {
			for _, body := range []string{"", "<html>\x00\r\n", strings.Repeat("0123456789", 100000)} {
				want := page{http.StatusOK, "application/octet-stream", body}
				assert.Equal(t, want, v.fetch(http.MethodPost, "/echo", strings.NewReader(body)))
				assert.Equal(t, want, v.fetch(http.MethodPut, "/echo", unsized(body)))
			}
		})
	}
}

func TestBodyThatARouteDoesNotUseIsNotHeld(t *testing.T) {
	simulate(t, wholeBody, func(t *testing.T, v visitor, loop *reactor.Loop) {
		for target, want := range map[string]string{"/": greeting, "/delay?ms=5": "waited 5 ms\n", "/work?ms=5": "worked 5 ms\n"} {
			body, upload := io.Pipe()
			go func() {
				defer upload.Close()
				_, _ = upload.Write(make([]byte, 1<<20))
				synctest.Wait()
				assert.Less(t, loop.Stats().Held, int64(100<<10))
			}()
			assert.Equal(t, want, v.fetch(http.MethodPost, target, body).body)
		}
		assert.EqualValues(t, 1, loop.Stats().Opened, "the connection is kept")
	})
}

func TestEchoStreamsABodyThatIsTooLargeToHold(t *testing.T) {
	simulate(t, wholeBody+1, func(t *testing.T, v visitor, loop *reactor.Loop) {
		res, err := v.open(t.Context(), http.MethodPost, "/echo", strings.NewReader(strings.Repeat("x", wholeBody+1)))
		require.NoError(t, err)
		defer res.Body.Close()
		synctest.Wait()
		assert.Less(t, int(loop.Stats().BytesRead), 1<<20)
		n, err := io.Copy(io.Discard, res.Body)
		require.NoError(t, err)
		assert.EqualValues(t, wholeBody+1, n)
		assert.Equal(t, n, res.ContentLength)
	})
}

func TestWaitingRoutes(t *testing.T) {
	for route, verb := range map[string]string{"/delay": "waited", "/work": "worked"} {
		simulate(t, wholeBody, func(t *testing.T, v visitor, loop *reactor.Loop) {
			for query, want := range map[string]time.Duration{"ms=0": 0, "a=b&ms=0250": 250 * time.Millisecond, "ms=60000": time.Minute} {
				start := time.Now()
				assert.Equal(t, page{http.StatusOK, plainText, fmt.Sprintf("%s %d ms\n", verb, want.Milliseconds())}, v.get(route+"?"+query))
				assert.Equal(t, want, time.Since(start))
			}
			for _, query := range []string{"", "ms=", "ms=-1", "ms=60001", "ms=1.5", "ms=1s", "ms=1&ms=2", "ms=99999999999999999999", "ms=%zz"} {
				got := v.get(route + "?" + query)
				assert.Equal(t, http.StatusBadRequest, got.status, query)
				assert.Contains(t, got.body, "ms", query)
			}

			ctx, leave := context.WithCancel(t.Context())
			time.AfterFunc(time.Second, func() {
				assert.Equal(t, route == "/work", loop.Stats().Jobs == 1)
				leave()
			})
			_, err := v.open(ctx, http.MethodGet, route+"?ms=60000", nil) //nolint:bodyclose // There is no reply.
			require.ErrorIs(t, err, context.Canceled)
			requireNothingLeft(t, loop)
		})
	}
}

func requireNothingLeft(t *testing.T, loop *reactor.Loop) {
	time.Sleep(time.Second)
	stats := loop.Stats()
	require.Zero(t, stats.Conns+stats.Timers+stats.Jobs, "%+v", stats)
}

func TestEventsComeEachSecondUntilTheClientGoes(t *testing.T) {
	simulate(t, wholeBody, func(t *testing.T, v visitor, loop *reactor.Loop) {
		assert.Equal(t, page{http.StatusOK, "text/event-stream", ""}, v.fetch(http.MethodHead, "/events", nil))
		start := time.Now()
		res, err := v.open(t.Context(), http.MethodGet, "/events", nil)
		require.NoError(t, err)
		lines := bufio.NewScanner(res.Body)
		for _, want := range []string{"data: 1", "", "data: 2", "", "data: 3"} {
			require.True(t, lines.Scan())
			assert.Equal(t, want, lines.Text())
		}
		require.NoError(t, lines.Err())
		assert.Equal(t, 2*time.Second, time.Since(start))
		require.NoError(t, res.Body.Close())
		requireNothingLeft(t, loop)
	})
}

func TestEventsEndCleanlyAtShutdown(t *testing.T) {
	simulate(t, wholeBody, func(t *testing.T, v visitor, loop *reactor.Loop) {
		time.AfterFunc(1500*time.Millisecond, func() { loop.Shutdown(time.Minute) })
		assert.Equal(t, page{http.StatusOK, "text/event-stream", "data: 1\n\ndata: 2\n\n"}, v.get("/events"))
	})
}

func TestWebSocketEchoesUpTo16MiB(t *testing.T) {
	simulate(t, 1, func(t *testing.T, v visitor, _ *reactor.Loop) {
		assert.Equal(t, http.StatusUpgradeRequired, v.get("/ws").status)

		req, err := http.NewRequest(http.MethodGet, v.site+"/ws", nil)
		require.NoError(t, err)
		req.Header = http.Header{
			"Connection": {"Upgrade"}, "Upgrade": {"websocket"},
			"Sec-Websocket-Version": {"13"}, "Sec-Websocket-Key": {"AAAAAAAAAAAAAAAAAAAAAA=="},
		}
		res, err := v.client.Do(req)
		require.NoError(t, err)
		defer res.Body.Close()
		require.Equal(t, http.StatusSwitchingProtocols, res.StatusCode)
		exchange := func(send, want string) {
			_, err := io.WriteString(res.Body.(io.Writer), send)
			require.NoError(t, err)
			got := make([]byte, len(want))
			_, err = io.ReadFull(res.Body, got)
			require.NoError(t, err)
			assert.True(t, want == string(got), "%.20q", got)
		}
		const noMask, size = "\x00\x00\x00\x00", "\x00\x00\x00\x00\x01\x00\x00\x00"
		largest := strings.Repeat("x", 16<<20)
		exchange("\x81\x82"+noMask+"hi", "\x81\x02hi")
		exchange("\x82\xff"+size+noMask+largest, "\x82\x7f"+size+largest)
		exchange("\x82\xff"+size[:7]+"\x01"+noMask, "\x88") // a Close frame
	})
}
