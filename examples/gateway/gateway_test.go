package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor/http1"
	"github.com/evloop/evloop/reactor/reactortest"
)

var page = strings.Repeat("<p>the application</p>", 200)

// A world is the gateway and the services behind it, on virtual time and an in-memory network.
type world struct {
	t            *testing.T
	site         string
	http1, http2 *http.Transport
	asked        atomic.Int32 // of the service that checks tokens
	authDown     atomic.Bool
	firstSick    atomic.Bool // the first server of each pool answers 503
}

func simulate(t *testing.T, test func(t *testing.T, w *world)) {
	app := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(app, "index.html"), []byte(page), 0o600))
	synctest.Test(t, func(t *testing.T) {
		w, loop := &world{t: t}, reactortest.New(t)
		gateway, err := newGateway(loop, config{
			api:  "http://" + w.serve(w.server("a", &w.firstSick)) + ", http://" + w.serve(w.server("b", new(atomic.Bool))),
			grpc: "h2c://" + w.serve(w.server("c", &w.firstSick)) + ",h2c://" + w.serve(w.server("d", new(atomic.Bool))),
			auth: "http://" + w.serve(w.whoami), app: app,
		})
		require.NoError(t, err)
		listener, err := loop.Listen("tcp", "127.0.0.1:0", http1.NewServer(loop, gateway, nil).NewHandler, nil)
		require.NoError(t, err)
		w.site = "http://" + listener.Addr().String()
		w.http1 = &http.Transport{DialContext: func(_ context.Context, network, addr string) (net.Conn, error) {
			return reactortest.Dial(t, network, addr)
		}}
		w.http2 = &http.Transport{DialContext: w.http1.DialContext, Protocols: new(http.Protocols)}
		w.http2.Protocols.SetUnencryptedHTTP2(true)
		stopped := make(chan error)
		go func() { stopped <- loop.Run(context.Background()) }()
		defer func() {
			loop.Shutdown(5 * time.Second)
			assert.NoError(t, <-stopped, "nothing is cut off")
			w.http1.CloseIdleConnections()
			w.http2.CloseIdleConnections()
		}()
		test(t, w)
	})
}

func (w *world) serve(h http.HandlerFunc) (addr string) {
	ln, err := reactortest.Listen(w.t, "tcp", "127.0.0.1:0")
	require.NoError(w.t, err)
	server := &http.Server{Handler: h, Protocols: new(http.Protocols)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	go server.Serve(ln) //nolint:errcheck // It ends with the test.
	w.t.Cleanup(func() { _ = server.Close() })
	return ln.Addr().String()
}

func (w *world) whoami(out http.ResponseWriter, r *http.Request) {
	w.asked.Add(1)
	time.Sleep(10 * time.Millisecond)
	switch {
	case w.authDown.Load():
		out.WriteHeader(http.StatusInternalServerError)
	case r.Header.Get("Authorization") == "Bearer good":
		fmt.Fprintln(out, "ann")
	default:
		out.WriteHeader(http.StatusUnauthorized)
	}
}

// server greets the user by its own name, and then echoes whatever it is sent.
func (*world) server(name string, sick *atomic.Bool) http.HandlerFunc {
	return func(out http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(out)
		switch {
		case sick.Load():
			out.WriteHeader(http.StatusServiceUnavailable)
		case r.Header.Get("Upgrade") == "websocket":
			c, in, _ := control.Hijack()
			defer c.Close()
			fmt.Fprint(c, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
			_, _ = io.Copy(c, in)
		default:
			_ = control.EnableFullDuplex()
			out.Header().Set("Content-Type", cmp.Or(r.Header.Get("Content-Type"), "text/plain"))
			out.Header().Set("Trailer", "Grpc-Status")
			fmt.Fprintln(out, name, r.Header["User"])
			for lines := bufio.NewScanner(r.Body); control.Flush() == nil && lines.Scan(); {
				fmt.Fprintln(out, lines.Text())
			}
			out.Header().Set("Grpc-Status", "0")
		}
	}
}

// open sends a GET, or a POST if there is a body. headers are names and values in turn.
func (w *world) open(via *http.Transport, target string, body io.Reader, headers ...string) *http.Response {
	req, err := http.NewRequest(http.MethodGet, w.site+target, body)
	require.NoError(w.t, err)
	if body != nil {
		req.Method = http.MethodPost
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	res, err := via.RoundTrip(req)
	require.NoError(w.t, err)
	return res
}

// get returns the body of a 200, or else the status.
func (w *world) get(target string, headers ...string) string {
	res := w.open(w.http1, target, nil, headers...)
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	require.NoError(w.t, err)
	if res.StatusCode != http.StatusOK {
		return fmt.Sprint(res.StatusCode)
	}
	return string(body)
}

var signedIn = []string{"Authorization", "Bearer good"}

func TestApplicationNeedsNoTokenAndIsCompressed(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		assert.Equal(t, page, w.get("/orders/7"))
		assert.Equal(t, "404", w.get("/missing.js"))
		res := w.open(w.http2, "/", nil)
		defer res.Body.Close()
		assert.True(t, res.Uncompressed)
	})
}

func TestOnlyAGoodTokenGetsInAndNamesTheUser(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		for _, target := range []string{"/api/", "/ws", "/events", "/api/?access_token=bad", "/api/?access_token=good%0d%0aA:b"} {
			assert.Equal(t, "401", w.get(target, "User", "ann"), target)
		}
		assert.Equal(t, "a [ann]\n", w.get("/api/", "Authorization", "bearer  good", "User", "root"))
		assert.Equal(t, "b [ann]\n", w.get("/api/?access_token=good"))
	})
}

func TestAnAnswerIsSharedAndKeptForAMinuteButAFailureIsNot(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		var clients sync.WaitGroup
		for range 10 {
			clients.Go(func() { assert.Contains(t, w.get("/api/", signedIn...), "ann") })
		}
		clients.Wait()
		w.authDown.Store(true)
		time.Sleep(keepFor - time.Second)
		assert.Contains(t, w.get("/api/", signedIn...), "ann")
		assert.EqualValues(t, 1, w.asked.Load())

		time.Sleep(time.Second)
		assert.Equal(t, "503", w.get("/api/", signedIn...))
		w.authDown.Store(false)
		time.Sleep(time.Millisecond)
		assert.Contains(t, w.get("/api/", signedIn...), "ann")
	})
}

func TestRateIsLimitedBeforeATokenIsChecked(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		for range 100 {
			require.Equal(t, "401", w.get("/api/"))
		}
		assert.Equal(t, "429", w.get("/api/", signedIn...))
		assert.Zero(t, w.asked.Load())
		time.Sleep(time.Second)
		assert.Contains(t, w.get("/api/", signedIn...), "ann")
	})
}

func TestASickServerLeavesEachPoolAndComesBack(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		names := func() (all string) {
			for _, target := range []string{"/api/", "/api/", "/shop.Orders/List", "/shop.Orders/List"} {
				res := w.open(w.http2, target, strings.NewReader(""), signedIn...)
				body, err := io.ReadAll(res.Body)
				require.NoError(t, cmp.Or(err, res.Body.Close()))
				require.Equal(t, http.StatusOK, res.StatusCode)
				all += string(body[:1])
			}
			return all
		}
		assert.Equal(t, "abcd", names())
		w.firstSick.Store(true)
		time.Sleep(7 * time.Second)
		assert.Equal(t, "bbdd", names())
		w.firstSick.Store(false)
		time.Sleep(5 * time.Second)
		assert.Equal(t, "abcd", names())
	})
}

func TestEventsArriveOnTimeThoughCompressed(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		res := w.open(w.http2, "/events?access_token=good", nil)
		defer res.Body.Close()
		for lines, seen := bufio.NewScanner(res.Body), 0; seen < 3; seen++ {
			require.True(t, lines.Scan())
			assert.Equal(t, "data: "+time.Now().UTC().Format(time.RFC3339), lines.Text())
			require.True(t, lines.Scan())
		}
	})
}

// converse checks that lines come back one by one, also after a long silence.
func converse(t *testing.T, out io.Writer, in *bufio.Reader) {
	for _, line := range []string{"one\n", "two\n"} {
		_, err := io.WriteString(out, line)
		require.NoError(t, err)
		echo, err := in.ReadString('\n')
		require.NoError(t, err)
		assert.Equal(t, line, echo)
		time.Sleep(10 * time.Minute)
	}
}

func TestWebSocketReachesTheAPI(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		res := w.open(w.http1, "/ws?access_token=good", nil, "Connection", "Upgrade", "Upgrade", "websocket")
		defer res.Body.Close()
		require.Equal(t, http.StatusSwitchingProtocols, res.StatusCode)
		converse(t, res.Body.(io.Writer), bufio.NewReader(res.Body))
	})
}

func TestGRPCStreamsBothWaysAndKeepsItsStatus(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		body, out := io.Pipe()
		res := w.open(w.http2, "/shop.Orders/Watch", body, "Content-Type", "application/grpc", "Authorization", "Bearer good")
		defer res.Body.Close()
		in := bufio.NewReader(res.Body)
		greeting, _ := in.ReadString('\n')
		assert.Equal(t, "c [ann]\n", greeting)
		converse(t, out, in)
		require.NoError(t, out.Close())
		_, err := in.ReadByte()
		assert.Equal(t, io.EOF, err)
		assert.Equal(t, "0", res.Trailer.Get("Grpc-Status"))
	})
}

func TestABadURLIsNamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, err := newGateway(reactortest.New(t), config{api: "127.0.0.1:3000", grpc: "h2c://127.0.0.1:50051"})
		assert.ErrorContains(t, err, "127.0.0.1:3000")
	})
}
