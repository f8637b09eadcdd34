package middleware

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor/http1"
)

func TestCompressGoesByTheClientsWeights(t *testing.T) {
	onBothProtocols(t, func(r *rig) {
		r.serve(Compress(saying(page), nil), nil)
		for accept, want := range map[string]bool{
			"gzip": true, "br, GZip ; Q=0.5": true, "x-gzip": true, "*": true, "identity;q=0.5, gzip": true, "gzip;q=0.001, *;q=0": true,
			"br\ngzip": true, "gzip;q=1.0, identity": true,
			"": false, "br": false, "gzipped": false, "gzip;q=0": false, "*, gzip;q=0.000": false, "*;q=0": false,
			"gzip;q=0.5, identity": false, "gzip;q=0.5, *": false, "gzip;q=x": false, "gzip;q=NaN": false, "gzip;q=-1, *": false,
		} {
			got := r.get("/", strings.Split("Accept-Encoding: "+strings.ReplaceAll(accept, "\n", "\nAccept-Encoding: "), "\n")...)
			assert.Equal(r, want, got.Get("Content-Encoding") == "gzip", accept)
			assert.Equal(r, []string{"Accept-Encoding"}, got.Values("Vary"), accept)
			assert.Equal(r, page, got.body)
		}
		assert.Empty(r, r.get("/", acceptGzip, "Cache-Control: no-cache, no-transform").Get("Content-Encoding"))
	})
}

func TestCompressGoesByTheReplysHeadersAndSize(t *testing.T) {
	onBothProtocols(t, func(r *rig) {
		r.serve(Compress(func(w *http1.Response, req *http1.Request) {
			query, _ := url.ParseQuery(req.RawQuery())
			for name := range query {
				w.SetHeader(name, query.Get(name))
			}
			switch req.Path() {
			case "/small":
				_, _ = w.WriteString(page[:1023])
			case "/none":
				w.SetStatus(http.StatusNoContent)
			default:
				_, _ = w.WriteString(page)
			}
		}, nil), nil)
		for target, want := range map[string][2]string{
			"/?Content-Type=Application/JSON%3B+charset=utf-8": {"gzip", "Accept-Encoding"},
			"/?Content-Type=image/svg%2Bxml":                   {"gzip", "Accept-Encoding"},
			"/?Content-Length=2200":                            {"gzip", "Accept-Encoding"},
			"/?Content-Encoding=identity":                      {"gzip", "Accept-Encoding"},
			"/?Vary=Origin":                                    {"gzip", "Origin,Accept-Encoding"},
			"/?Vary=Origin,accept-encoding":                    {"gzip", "Origin,accept-encoding"},
			"/?Vary=*":                                         {"gzip", "*"},
			"/?Content-Encoding=br":                            {"br"},
			"/?Content-Type=image/png":                         {},
			"/?Content-Type=application/grpc%2Bjson":           {},
			"/?Content-Type=":                                  {},
			"/?Cache-Control=public,No-Transform":              {},
			"/?Content-Digest=sha-256=:x:":                     {},
			"/small":                                           {},
			"/none":                                            {},
		} {
			got := r.get(target, acceptGzip)
			assert.Equal(r, want, [2]string{got.Get("Content-Encoding"), strings.Join(got.Values("Vary"), ",")}, target)
			assert.True(r, strings.HasPrefix(page, got.body), target)
		}
	})
}

func TestCompressTakesItsConfig(t *testing.T) {
	assert.Panics(t, func() { Compress(saying(""), &CompressConfig{Level: 10}) })
	onBothProtocols(t, func(r *rig) {
		var asked string
		r.serve(Compress(saying("tiny"), &CompressConfig{Level: 9, MinSize: 1, Compressible: func(t string) bool { asked = t; return true }}), nil)
		got := r.get("/", acceptGzip)
		assert.Equal(r, []string{"gzip", "tiny", "text/plain"}, []string{got.Get("Content-Encoding"), got.body, asked})
	})
}

func TestCompressKeepsTagsRangesAndHEADRight(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "a.txt"), []byte(page), 0o600))
	onBothProtocols(t, func(r *rig) {
		r.serve(Compress(http1.FilesWith(r.loop, http1.FilesConfig{Dir: dir}), nil), nil)
		plain, zipped := r.get("/a.txt"), r.get("/a.txt", acceptGzip)
		tag := plain.Get("Etag")
		assert.Equal(r, "W/"+tag, zipped.Get("Etag"))
		assert.Equal(r, []string{"bytes", ""}, []string{plain.Get("Accept-Ranges"), zipped.Get("Accept-Ranges")})

		for _, held := range []string{tag, "W/" + tag} {
			got := r.get("/a.txt", acceptGzip, "If-None-Match: "+held)
			assert.Equal(r, http.StatusNotModified, got.status)
			assert.Equal(r, []string{held, "Accept-Encoding", ""}, []string{got.Get("Etag"), got.Get("Vary"), got.Get("Content-Encoding")})
		}

		part := r.get("/a.txt", acceptGzip, "Range: bytes=4-2003")
		assert.Equal(r, http.StatusPartialContent, part.status)
		assert.Equal(r, []string{page[4:2004], tag, "", "Accept-Encoding"}, []string{part.body, part.Get("Etag"), part.Get("Content-Encoding"), part.Get("Vary")})
		assert.Equal(r, page, r.get("/a.txt", acceptGzip, "Range: bytes=4-", "If-Range: W/"+tag).body)

		head := r.ask(http.MethodHead, "/a.txt", acceptGzip)
		assert.Empty(r, head.body+head.Get("Content-Length"), "the length is not known without compressing")
		zipped.Del("Content-Length")
		assert.Equal(r, zipped.Header, head.Header)
	})
}

func TestCompressHoldsNoEventBack(t *testing.T) {
	onBothProtocols(t, func(r *rig) {
		var stream *http1.Response
		r.serve(Compress(func(w *http1.Response, _ *http1.Request) {
			stream = w
			w.Defer()
			w.SetHeader("Content-Type", "text/event-stream")
			w.Flush()
		}, nil), nil)
		res, err := r.transport.RoundTrip(r.request(r.Context(), http.MethodGet, "/", nil, acceptGzip))
		require.NoError(r, err)
		defer res.Body.Close()
		require.Equal(r, "gzip", res.Header.Get("Content-Encoding"))
		var events *bufio.Reader
		for i := range 3 {
			r.onLoop(func() { _, _ = fmt.Fprintf(stream, "data: %d\n", i) })
			if events == nil {
				events = bufio.NewReader(r.decoded(res))
			}
			line, err := events.ReadString('\n')
			require.NoError(r, err)
			assert.Equal(r, fmt.Sprintf("data: %d\n", i), line)
		}
		r.onLoop(stream.Abort)
		_, err = io.ReadAll(events)
		assert.Error(r, err, "a stream that was cut off looks whole")
	})
}

func TestCompressLetsTheLoopTurnAndWaitsForASlowClient(t *testing.T) {
	noise := make([]byte, 2<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "a.txt"), noise, 0o600))
	onBothProtocols(t, func(r *rig) {
		r.transport.HTTP2 = &http.HTTP2Config{MaxReceiveBufferPerStream: 64 << 10}
		compressed, mostInATurn, inThisTurn := 0, 0, 0
		files := http1.FilesWith(r.loop, http1.FilesConfig{Dir: dir})
		r.serve(Compress(func(w *http1.Response, _ *http1.Request) {
			w.Filter(func(_ *http1.ReplyHead, out io.Writer) io.WriteCloser {
				return spy{out, func(n int) {
					compressed, inThisTurn = compressed+n, inThisTurn+n
					mostInATurn = max(mostInATurn, inThisTurn)
					r.loop.SetImmediate(func() { inThisTurn = 0 })
				}}
			})
			w.Continue(files)
		}, nil), nil)
		res, err := r.transport.RoundTrip(r.request(r.Context(), http.MethodGet, "/a.txt", nil, acceptGzip))
		require.NoError(r, err)
		defer res.Body.Close()
		pass(time.Second)
		assert.Less(r, compressed, len(noise)/2)
		body, err := io.ReadAll(r.decoded(res))
		require.NoError(r, err)
		assert.True(r, bytes.Equal(noise, body))
		pass(time.Second)
		assert.LessOrEqual(r, mostInATurn, 128<<10)
	})
}

type spy struct {
	out   io.Writer
	wrote func(n int)
}

func (s spy) Write(p []byte) (int, error) { s.wrote(len(p)); return s.out.Write(p) }
func (spy) Close() error                  { return nil }

func TestStreamsThatShareCompressorsDoNotShareText(t *testing.T) {
	for _, level := range []int{1, 6} {
		rng := rand.New(rand.NewPCG(1, uint64(level)))
		var written, sent [4]bytes.Buffer
		var streams [4]*gzipStream
		for i := range streams {
			streams[i] = newGzipStream(&sent[i], level)
		}
		for range 300 {
			i := rng.IntN(len(streams) - 1) // The last stays empty.
			piece := strings.Repeat(fmt.Sprint("stream ", i, " says ", rng.IntN(3), "\n"), rng.IntN(400))
			written[i].WriteString(piece)
			_, err := io.WriteString(streams[i], piece)
			require.NoError(t, err)
			if rng.IntN(3) == 0 {
				require.NoError(t, streams[i].Flush())
			}
		}
		for i, z := range streams {
			require.NoError(t, z.Close())
			assert.Less(t, sent[i].Len(), 30+written[i].Len()/20)
			unzipped, err := gzip.NewReader(&sent[i])
			require.NoError(t, err)
			got, err := io.ReadAll(unzipped)
			require.NoError(t, err)
			assert.True(t, string(got) == written[i].String())
		}
	}
}
