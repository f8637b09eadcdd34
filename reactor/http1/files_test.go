package http1

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor/internal/socket/sockettest"
)

// Limits that the manual states.
const (
	fileCacheLife = 500 * time.Millisecond
	smallFile     = 64 << 10
)

var filesWritten = time.Date(1999, 3, 4, 5, 6, 7, 800e6, time.UTC)

// A testFolder is a directory to serve, which lies beside a file that must not be served.
type testFolder struct {
	t    *testing.T
	dir  string
	root *os.Root
}

func newFolder(t *testing.T, files map[string]string) testFolder {
	d := testFolder{t: t, dir: filepath.Join(t.TempDir(), "public")}
	require.NoError(t, os.Mkdir(d.dir, 0o700))
	d.write("../secret", "classified")
	for name, content := range files {
		d.write(name, content)
	}
	var err error
	d.root, err = os.OpenRoot(d.dir)
	require.NoError(t, err)
	t.Cleanup(func() { _ = d.root.Close() })
	return d
}

func (d testFolder) write(name, content string) {
	path := filepath.Join(d.dir, name)
	require.NoError(d.t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(d.t, os.WriteFile(path, []byte(content), 0o600))
	require.NoError(d.t, os.Chtimes(path, filesWritten, filesWritten))
}

func (d testFolder) serve(prefix string, test func(t *testing.T, s *rig)) {
	simulate(d.t, func(t *testing.T, s *rig) { test(t, s.serve(Files(s.loop, d.root, prefix), nil)) })
}

// fetch returns the reply to one request, and its body.
func (c *client) fetch(method, target string, headers ...string) (answer, string) {
	c.t.Helper()
	res := c.send(requestText(method, target, headers...)).begin(method)
	body, err := io.ReadAll(res.Body)
	require.NoError(c.t, err)
	return res, string(body)
}

func TestFilesLieUnderThePrefix(t *testing.T) {
	d := newFolder(t, map[string]string{"a": "A"})
	for prefix, path := range map[string]string{"": "", "/": "", "static": "/static", "/x/y/": "/x/y", "/{a b}": "/%7Ba%20b%7D"} {
		d.serve(prefix, func(t *testing.T, s *rig) {
			c := s.dial()
			c.send(get(path + "/a")).ok("A")
			c.send(get(path+"/a", "If-Match: *")).ok("A")
			c.send(get("/x"+path+"/a")).expect(http.StatusNotFound, "404 page not found\n")
		})
	}
}

func TestFilesKeepTheHeadersThatWereSetBefore(t *testing.T) {
	d := newFolder(t, map[string]string{"a.css": pattern(4096)})
	simulate(t, func(t *testing.T, s *rig) {
		files := Files(s.loop, d.root, "/")
		c := s.serve(func(w *Response, r *Request) {
			w.SetHeader("Cache-Control", "max-age=60")
			w.SetHeader("Content-Type", "application/json")
			files(w, r)
		}, nil).dial()
		for _, header := range []string{"X-Cached: no", "X-Cached: yes", "If-Match: *"} {
			res := c.send(get("/a.css", header)).ok(pattern(4096))
			assert.Equal(t, []string{"max-age=60"}, res.Header.Values("Cache-Control"), header)
			assert.Equal(t, []string{"text/css; charset=utf-8"}, res.Header.Values("Content-Type"), header)
		}
		for request, status := range map[string]int{get("/b.css"): 404, get("/b/"): 404, get("/a.css", "Range: bytes=5000-"): 416} {
			res := s.dial().send(request).begin(http.MethodGet)
			assert.Equal(t, status, res.StatusCode)
			assert.Empty(t, res.Header.Values("Cache-Control"), "an error must not be cached as the file would be: %q", request)
		}
	})
}

func TestFilesLeadNowhereOutOfTheRoot(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no FIFOs, and lets few users make symbolic links")
	}
	d := newFolder(t, map[string]string{"sub/in": "inside", "twinned": "plain"})
	require.NoError(t, exec.Command("mkfifo", filepath.Join(d.dir, "pipe"), filepath.Join(d.dir, "twinned.br")).Run())
	for link, target := range map[string]string{
		"in": "sub/in", "out": "../secret", "abs": filepath.Join(d.dir, "../secret"), "up": "..", "loop": "loop", "twinned.gz": "../secret",
	} {
		require.NoError(t, os.Symlink(target, filepath.Join(d.dir, link)))
	}
	d.serve("/", func(t *testing.T, s *rig) {
		c := s.dial()
		c.send(get("/in")).ok("inside")
		c.send(get("/twinned", "Accept-Encoding: gzip, br")).ok("plain")
		for _, name := range []string{
			"in/below", "out", "abs", "up/secret", "up/", "loop", "pipe", "a%00", "%ff", strings.Repeat("n", 5000),
			"%2e%2e/secret", "..%2fsecret", "sub/..%2f..%2fsecret",
		} {
			c.send(get("/"+name)).expect(http.StatusNotFound, "404 page not found\n")
		}
	})
}

func TestFilesSendATwinToThoseWhoAcceptIt(t *testing.T) {
	d := newFolder(t, map[string]string{"a.css": "plain", "a.css.gz": "gzip", "a.css.br": "br", "b": "<html>", "b.gz": "gzip", "c.gz": "gzip"})
	d.serve("/", func(t *testing.T, s *rig) {
		c, tags := s.dial(), map[string]bool{}
		for accept, want := range map[string]string{
			"": "plain", "identity": "plain", "deflate, zstd": "plain", "*;q=0": "plain", "gzip;q=0.000": "plain", "brand": "plain",
			"gzip": "gzip", " GZip ; Q=0.5 ,": "gzip", "br;q=0, *": "gzip", "*, br; q=0.0": "gzip", "gzip;q=0.001, *;q=0": "gzip",
			"gzip, deflate, br, zstd": "br", "*": "br",
		} {
			for _, path := range []string{"X-Usual: yes", "If-Match: *"} {
				res := c.send(get("/a.css", "Accept-Encoding: "+accept, path)).ok(want)
				assert.Equal(t, strings.TrimPrefix(want, "plain"), res.Header.Get("Content-Encoding"), accept)
				assert.Equal(t, "text/css; charset=utf-8", res.Header.Get("Content-Type"))
				assert.Equal(t, "Accept-Encoding", res.Header.Get("Vary"))
				tags[res.Header.Get("Etag")] = true
			}
		}
		assert.Len(t, tags, 3)

		res := c.send(get("/b", "Accept-Encoding: br, gzip")).ok("gzip")
		assert.Equal(t, "text/html; charset=utf-8", res.Header.Get("Content-Type"), "the type is that of the original")
		res = c.send(get("/b", "Accept-Encoding: gzip", "If-None-Match: "+res.Header.Get("Etag"))).expect(http.StatusNotModified, "")
		assert.Equal(t, "Accept-Encoding", res.Header.Get("Vary"))
		res = c.send(get("/c.gz", "Accept-Encoding: gzip")).ok("gzip")
		assert.Empty(t, res.Header.Get("Content-Encoding")+res.Header.Get("Vary"))
		c.send(get("/c", "Accept-Encoding: gzip")).expect(http.StatusNotFound, "404 page not found\n")
	})
}

func TestFilesSeeAChangeWithinASecond(t *testing.T) {
	sockettest.SkipUnderWine(t, "Wine cannot replace a file that is open")
	for _, size := range []int{10, smallFile + 1} {
		d := newFolder(t, nil)
		d.serve("/", func(t *testing.T, s *rig) {
			c := s.dial()
			c.send(get("/a")).expect(http.StatusNotFound, "404 page not found\n")
			d.write("a", pattern(size))
			pass(fileCacheLife)
			tag := c.send(get("/a")).ok(pattern(size)).Header.Get("Etag")

			d.write("b", pattern(size+1))
			require.NoError(t, d.root.Rename("b", "a"))
			if size <= smallFile {
				c.send(get("/a")).ok(pattern(size)) // from the cache
			}
			// The request is read before any timer can run.
			require.NoError(t, s.loop.Post(func() {
				c.send(get("/a", "If-None-Match: "+tag))
				time.Sleep(time.Second)
			}))
			c.ok(pattern(size + 1))

			require.NoError(t, d.root.Remove("a"))
			pass(fileCacheLife)
			c.send(get("/a")).expect(http.StatusNotFound, "404 page not found\n")
		})
	}
}

func TestFilesAnswerAPipelineInOrder(t *testing.T) {
	large := pattern(300 << 10)
	newFolder(t, map[string]string{"small": "s", "medium": large[:5000], "large": large}).serve("/", func(t *testing.T, s *rig) {
		c := s.dial().send(strings.Repeat(get("/large")+get("/medium")+get("/small")+get("/large", "Range: bytes=-3"), 3))
		for range 3 {
			c.ok(large)
			c.ok(large[:5000])
			c.ok("s")
			c.expect(http.StatusPartialContent, large[len(large)-3:])
		}
	})
}

// hugeFile is more than a virtual socket holds.
const hugeFile = 4 << 20

func TestFilesDownloadOutlastsItsFileAndItsCache(t *testing.T) {
	sockettest.SkipUnderWine(t, "Wine cannot replace a file that is open")
	old := pattern(hugeFile)
	d := newFolder(t, map[string]string{"a": old, "b": "new"})
	d.serve("/", func(t *testing.T, s *rig) {
		res := s.dial().send(get("/a")).begin(http.MethodGet)
		require.NoError(t, d.root.Rename("b", "a"))
		pass(time.Second)
		s.dial().send(get("/a")).ok("new")
		s.loop.Shutdown(time.Minute)
		pass(time.Second)
		got, err := io.ReadAll(res.Body)
		require.NoError(t, err)
		assert.True(t, string(got) == old, "%d bytes came", len(got))
	})
}

func TestFilesDownloadOfAFileThatShrinksDoesNotLookWhole(t *testing.T) {
	d := newFolder(t, map[string]string{"a": pattern(hugeFile)})
	d.serve("/", func(t *testing.T, s *rig) {
		res := s.dial().send(get("/a")).begin(http.MethodGet)
		require.NoError(t, os.Truncate(filepath.Join(d.dir, "a"), hugeFile/2))
		start := time.Now()
		_, err := io.ReadAll(res.Body)
		assert.Error(t, err)
		assert.Less(t, time.Since(start), time.Second)
	})
}

func TestFilesOverTLS(t *testing.T) {
	content := pattern(300 << 10)
	d := newFolder(t, map[string]string{"a": content})
	simulate(t, func(t *testing.T, s *rig) {
		c, secured := s.serveTLS(Files(s.loop, d.root, "/"), nil)()
		_, err := io.WriteString(secured, get("/a")+get("/a", "Range: bytes=1000-"))
		require.NoError(t, err)
		require.NoError(t, secured.CloseWrite())
		c.ok(content)
		c.expect(http.StatusPartialContent, content[1000:])
	})
}
