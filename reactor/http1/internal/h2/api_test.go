package h2_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor/http1"
	"github.com/evloop/evloop/reactor/reactortest"
)

// These tests use the server as programs do, with Go's client at the other end.

type visit struct {
	*site
	client *http.Client
	dials  int
}

func visited(t *testing.T, cfg http1.Config, handler func(*site) http1.Handler, test func(t *testing.T, v *visit)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		v := &visit{site: &site{world: newWorld(t)}}
		v.serve(handler(v.site), cfg, nil)
		transport := &http.Transport{Protocols: new(http.Protocols), ExpectContinueTimeout: time.Hour, MaxConnsPerHost: 1}
		transport.Protocols.SetUnencryptedHTTP2(true)
		transport.DialContext = func(context.Context, string, string) (net.Conn, error) {
			v.dials++
			return reactortest.Dial(t, "tcp", v.addr)
		}
		defer transport.CloseIdleConnections()
		v.client = &http.Client{Transport: transport}
		test(t, v)
		assert.Equal(t, 1, v.dials, "no stream may cost the connection")
	})
}

func (v *visit) open(ctx context.Context, method, path string, body io.Reader, header ...string) *http.Response {
	v.t.Helper()
	req, err := http.NewRequestWithContext(ctx, method, "http://a"+path, body)
	require.NoError(v.t, err)
	for ; len(header) > 0; header = header[2:] {
		req.Header.Set(header[0], header[1])
	}
	resp, err := v.client.Do(req)
	require.NoError(v.t, err)
	return resp
}

// fetch returns the status and the body, and the error that cut that short, if any.
func (v *visit) fetch(method, path string, body io.Reader, header ...string) string {
	v.t.Helper()
	resp := v.open(v.t.Context(), method, path, body, header...)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if err != nil {
		return fmt.Sprintf("%d %s (cut)", resp.StatusCode, text)
	}
	return fmt.Sprintf("%d %s", resp.StatusCode, text)
}

func adapted(h http.HandlerFunc) func(*site) http1.Handler {
	return func(*site) http1.Handler { return http1.Adapt(h, nil) }
}

func TestBodiesAreLimitedAndTimedForEachStream(t *testing.T) {
	cfg := http1.Config{MaxBody: 1 << 19, MaxStreamedBody: 1 << 19}
	visited(t, cfg, func(s *site) http1.Handler { return s.routes }, func(t *testing.T, v *visit) {
		unsized := func(n int) io.Reader { return iotest.HalfReader(strings.NewReader(pattern(n))) }
		assert.True(t, "200 ok"+pattern(1<<19) == v.fetch("POST", "/", unsized(1<<19)))
		assert.Equal(t, "200 okhi", v.fetch("POST", "/", strings.NewReader("hi"), "Expect", "100-continue"))
		assert.Contains(t, v.fetch("POST", "/", strings.NewReader(pattern(1<<20)), "Expect", "100-continue"), "413")
		assert.Contains(t, v.fetch("POST", "/", unsized(1<<20)), "413")
		assert.Contains(t, v.fetch("POST", "/stream", unsized(1<<20)), "413")
		assert.Contains(t, v.fetch("GET", "/", nil, "Large", pattern(100_000)), "431")
		never, _ := io.Pipe()
		assert.Contains(t, v.fetch("POST", "/", never), "408")
		assert.Equal(t, "200 ", v.fetch("HEAD", "/size?9", nil))
		assert.Zero(t, v.memory())
		assert.Len(t, v.outcomes, 8)
	})
}

func TestEventsArriveAsTheyAreSentHoweverLongTheQuiet(t *testing.T) {
	handler := func(s *site) http1.Handler {
		return func(w *http1.Response, _ *http1.Request) {
			w.Defer()
			w.SetHeader("Content-Type", "text/event-stream")
			w.Flush()
			ticker := s.loop.SetInterval(time.Hour, func() { _, _ = w.WriteString("data: tick\n\n") })
			w.OnAbort(func(error) { ticker.Stop() })
		}
	}
	visited(t, http1.Config{}, handler, func(t *testing.T, v *visit) {
		resp := v.open(t.Context(), "GET", "/", nil)
		lines := bufio.NewScanner(resp.Body)
		for _, want := range []string{"data: tick", "", "data: tick", ""} {
			require.True(t, lines.Scan())
			assert.Equal(t, want, lines.Text())
		}
		require.NoError(t, lines.Err())
		require.NoError(t, resp.Body.Close())
		assert.Zero(t, v.memory())
		assert.ErrorIs(t, v.lastErr(), http1.ErrClientGone)
		assert.EqualValues(t, 24, v.outcomes[0].Bytes)
	})
}

func TestAdaptedHandlerTalksBothWaysWithHintsAndTrailers(t *testing.T) {
	visited(t, http1.Config{}, adapted(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Link", "</a>")
		w.WriteHeader(http.StatusEarlyHints)
		w.WriteHeader(http.StatusOK)
		w.(http.Flusher).Flush()
		for lines := bufio.NewScanner(r.Body); lines.Scan(); w.(http.Flusher).Flush() {
			_, _ = fmt.Fprintln(w, r.Proto, r.Host, lines.Text())
		}
		w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
	}), func(t *testing.T, v *visit) {
		var hints []string
		ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{Got1xxResponse: func(code int, h textproto.MIMEHeader) error {
			hints = append(hints, fmt.Sprint(code, h["Link"]))
			return nil
		}})
		body, feed := io.Pipe()
		resp := v.open(ctx, "POST", "/", body, "Content-Type", "application/grpc")
		defer resp.Body.Close()
		lines := bufio.NewScanner(resp.Body)
		for _, word := range []string{"one", "two"} {
			pass(time.Hour)
			_, _ = fmt.Fprintln(feed, word)
			require.True(t, lines.Scan(), lines.Err())
			assert.Equal(t, "HTTP/2.0 a "+word, lines.Text())
		}
		require.NoError(t, feed.Close())
		assert.False(t, lines.Scan())
		assert.Equal(t, []string{"103 [</a>]"}, hints)
		assert.Equal(t, "0", resp.Trailer.Get("Grpc-Status"))
	})
}

func TestReplyThatIsCutShortNeverLooksWhole(t *testing.T) {
	visited(t, http1.Config{}, adapted(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/short" {
			w.Header().Set("Content-Length", "9")
		}
		_, _ = io.WriteString(w, "half")
		w.(http.Flusher).Flush()
		if r.URL.Path == "/abort" {
			panic(http.ErrAbortHandler)
		}
	}), func(t *testing.T, v *visit) {
		assert.Equal(t, "200 half (cut)", v.fetch("GET", "/short", nil))
		assert.Equal(t, "200 half (cut)", v.fetch("GET", "/abort", nil))
		assert.Equal(t, "200 half", v.fetch("GET", "/", nil))
	})
}

func TestFilesAreServedWholeSideBySide(t *testing.T) {
	dir, content := t.TempDir(), pattern(1<<20)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "big"), []byte(content), 0o600))
	file, err := os.Open(filepath.Join(dir, "big"))
	require.NoError(t, err)
	defer file.Close()
	var sent []error
	visited(t, http1.Config{}, func(s *site) http1.Handler {
		files := http1.FilesWith(s.loop, http1.FilesConfig{Dir: dir})
		return func(w *http1.Response, r *http1.Request) {
			if r.Path() != "/part" {
				files(w, r)
				return
			}
			assert.NoError(t, w.SendFile(file, 5, 200_000, func(err error) { sent = append(sent, err) }))
			_, _ = w.WriteString("!")
		}
	}, func(t *testing.T, v *visit) {
		assert.Equal(t, "206 "+content[3:10], v.fetch("GET", "/big", nil, "Range", "bytes=3-9"))
		var all sync.WaitGroup
		for range 4 {
			all.Go(func() { assert.True(t, "200 "+content == v.fetch("GET", "/big", nil)) })
			all.Go(func() { assert.True(t, "200 "+content[5:200_005]+"!" == v.fetch("GET", "/part", nil)) })
		}
		all.Wait()
		synctest.Wait()
		assert.Len(t, sent, 4)
		assert.NoError(t, errors.Join(sent...))
	})
}
