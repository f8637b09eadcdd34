package http1

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFilesGiveTheSameAnswersOnBothProtocols(t *testing.T) {
	large := pattern(300 << 10)
	d := newFolder(t, map[string]string{"small": "text", "large": large, "dir/a": "A", ".env": "x"})
	onBoth(t, func(t *testing.T, c *asker) {
		c.serve(Files(c.loop, d.root, "/"), nil)
		for name, content := range map[string]string{"/small": "text", "/large": large} {
			assert.True(t, c.ask(http.MethodGet, name, nil) == "200 "+content, name)
			assert.True(t, c.ask(http.MethodGet, name, nil, "Range", "bytes=2-") == "206 "+content[2:], name)
			head := c.open(http.MethodHead, name, nil)
			assert.EqualValues(t, len(content), head.ContentLength)
			assert.Equal(t, "304 ", c.ask(http.MethodGet, name, nil, "If-None-Match", head.Header.Get("Etag")))
			assert.Contains(t, c.ask(http.MethodGet, name, nil, "Range", "bytes=0-0,2-2"), "Content-Range: bytes 2-2/")
		}
		assert.Equal(t, "301 ", c.ask(http.MethodGet, "/dir", nil))
		assert.Equal(t, "200 "+listingOf("a"), c.ask(http.MethodGet, "/dir/", nil))
		assert.Equal(t, "404 "+notFound, c.ask(http.MethodGet, "/.env", nil))
	})
}

func TestFilesThatChangeCostOnlyTheirOwnDownloads(t *testing.T) {
	content := pattern(1 << 20)
	onBoth(t, func(t *testing.T, c *asker) {
		d := newFolder(t, map[string]string{"overwritten": content, "cut": content, "log": content})
		c.serve(Files(c.loop, d.root, "/"), nil)
		overwritten, cut, log := c.open(http.MethodGet, "/overwritten", nil), c.open(http.MethodGet, "/cut", nil), c.open(http.MethodGet, "/log", nil)
		pass(time.Second)
		d.writeDated("overwritten", strings.Repeat("n", len(content)), filesWritten.Add(time.Hour))
		require.NoError(t, os.Truncate(filepath.Join(d.dir, "cut"), int64(len(content)-1)))
		d.writeDated("log", content+"one more line", filesWritten.Add(time.Hour))
		for _, res := range []answer{overwritten, cut} {
			_, err := io.ReadAll(res.Body)
			assert.Error(t, err)
		}
		assert.True(t, log.text(t) == "200 "+content)
	})
}

func TestFilesAllocateNothingForACachedSmallFile(t *testing.T) {
	const name = "assets/a-name-that-is-longer-than-a-string-on-the-stack.txt"
	d := newFolder(t, map[string]string{name: pattern(4096) + "Hello, World!"})
	var files Handler
	roundTrip := pipeline(t, func(w *Response, r *Request) {
		if files == nil {
			files = FilesWith(r.Conn().Loop(), FilesConfig{Root: d.root, Fallback: "index.html"})
		}
		files(w, r)
	}, strings.Replace(browserRequest, "plaintext", name, 1), 10)
	// The file is loaded again twice a second, so an average would depend on the machine's speed. The median does not.
	allocations := make([]float64, 101)
	for i := range allocations {
		allocations[i] = testing.AllocsPerRun(1, roundTrip)
	}
	slices.Sort(allocations)
	assert.Zero(t, allocations[len(allocations)/2])
}
