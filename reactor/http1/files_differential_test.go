package http1

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"mime"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// An outcome is what two file servers must agree on.
type outcome struct {
	Status int
	Header map[string]string
	Body   string
}

func outcomeOf(status int, header http.Header, body string) outcome {
	o := outcome{status, map[string]string{}, body}
	for _, name := range []string{"Accept-Ranges", "Allow", "Content-Range", "Content-Type", "Etag", "Last-Modified", "Location", "X-Content-Type-Options"} {
		o.Header[name] = strings.Join(header.Values(name), ",")
	}
	if status == http.StatusOK && header.Get("Accept-Ranges") != "" || status == http.StatusPartialContent {
		o.Header["Content-Length"] = header.Get("Content-Length")
	}
	if _, params, _ := mime.ParseMediaType(o.Header["Content-Type"]); params["boundary"] != "" { // It is random.
		o.Header["Content-Type"] = strings.ReplaceAll(o.Header["Content-Type"], params["boundary"], "")
		o.Body = strings.ReplaceAll(body, params["boundary"], "")
	}
	return o
}

func expectedOf(h http.HandlerFunc, method, target string, headers []string) outcome {
	r, w := httptest.NewRequest(method, target, nil), httptest.NewRecorder()
	for _, line := range headers {
		name, value, _ := strings.Cut(line, ":")
		r.Header.Add(name, strings.TrimSpace(value))
	}
	if h(w, r); method == http.MethodHead {
		w.Body.Reset()
	}
	return outcomeOf(w.Code, w.Header(), w.Body.String())
}

// randomConditions returns headers that are near what matters for a file with this tag and size.
func randomConditions(rng *rand.Rand, tag string, size int) (headers []string) {
	pick := func(choices ...string) string { return choices[rng.IntN(len(choices))] }
	number := func() string {
		if rng.IntN(8) == 0 {
			return pick("", "x", "+1", " 2", "-1", "007", "9223372036854775807", "9223372036854775808")
		}
		return fmt.Sprint([]int{0, 1, size - 1, size, size + 1, rng.IntN(size + 1), rng.IntN(size + 1)}[rng.IntN(7)])
	}
	span := func() string { return pick(number()+"-"+number(), number()+"-", "-"+number()) }
	tags := func() string {
		return pick(tag, tag, "W/"+tag, `"old"`, `W/"old"`, "*", `"old", `+tag, `"old", "older"`, `"*"`, "x"+tag, tag+"x", tag[1:], `"a b"`, "")
	}
	date := func() string {
		when := filesWritten.Add(time.Duration(rng.IntN(3)-1) * time.Second)
		return pick(when.Format(http.TimeFormat), when.Format(http.TimeFormat), when.Format(time.ANSIC), "yesterday")
	}
	for _, h := range []struct {
		oneIn       int
		name, value string
	}{
		{2, "Range", pick("bytes=", "bytes=", "bytes=", "bytes=", "bytes= ", "Bytes=", "lines=") + pick(span(), span(), span(), span()+","+span())},
		{4, "if-range", pick(tags(), date())},
		{4, "If-None-Match", tags()},
		{4, "IF-MODIFIED-SINCE", date()},
		{16, "If-Match", tags()},
		{16, "If-Unmodified-Since", date()},
	} {
		if rng.IntN(h.oneIn) == 0 {
			headers = append(headers, h.name+": "+h.value)
		}
	}
	return headers
}

// ServeContent is given the same ETag. The one deliberate difference is that a later date than the file's own does
// not prove it unchanged, as these files were put in place after that.
func TestFilesAgreeWithServeContent(t *testing.T) {
	files := map[string]string{
		"empty": "", "one.txt": "1", "page": "<html>" + pattern(700), "undated.json": "{}",
		"small.png": pattern(smallFile), "large": "\x00" + pattern(smallFile),
	}
	d := newFolder(t, files)
	require.NoError(t, os.Chtimes(filepath.Join(d.dir, "undated.json"), time.Unix(0, 0), time.Unix(0, 0)))
	d.serve("/", func(t *testing.T, s *rig) {
		c, rng, statuses := s.dial(), rand.New(rand.NewPCG(1, 2)), map[int]bool{}
		for _, name := range slices.Sorted(maps.Keys(files)) {
			info, err := d.root.Stat(name)
			require.NoError(t, err)
			first := c.send(get("/" + name)).ok(files[name]).Header
			tag, contentType := first.Get("Etag"), cmp.Or(mime.TypeByExtension(filepath.Ext(name)), http.DetectContentType([]byte(files[name])))
			reference := func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Etag", tag)
				w.Header().Set("Content-Type", contentType)
				if since, _ := http.ParseTime(r.Header.Get("If-Modified-Since")); since.After(filesWritten) {
					r.Header.Del("If-Modified-Since")
				}
				http.ServeContent(w, r, name, info.ModTime(), strings.NewReader(files[name]))
			}
			for range 500 {
				method := []string{http.MethodGet, http.MethodGet, http.MethodHead}[rng.IntN(3)]
				headers := randomConditions(rng, tag, len(files[name]))
				res, body := c.fetch(method, "/"+name, headers...)
				require.Equal(t, expectedOf(reference, method, "/"+name, headers), outcomeOf(res.StatusCode, res.Header, body), "%s %s %q", method, name, headers)
				statuses[res.StatusCode] = true
				if rng.IntN(20) == 0 {
					pass(fileCacheLife)
				}
			}
		}
		assert.Equal(t, []int{200, 206, 304, 412, 416}, slices.Sorted(maps.Keys(statuses)))
	})
}

// The deliberate differences from a FileServer behind a ServeMux are these: there is an ETag, a twin is sent
// where there is one, and what is hidden or not ours to serve gets 404.
func TestFilesAgreeWithFileServerOnPaths(t *testing.T) {
	d := newFolder(t, map[string]string{"a.txt": "A", "é b": "E", "site/index.html": "<p>", "list/b&c": "B"})
	for _, dir := range []string{".", "list"} {
		require.NoError(t, os.Chtimes(filepath.Join(d.dir, dir), filesWritten, filesWritten))
	}
	reference := http.NewServeMux()
	reference.Handle("GET /files/", http.StripPrefix("/files", http.FileServerFS(d.root.FS())))
	d.serve("/files/", func(t *testing.T, s *rig) {
		c := s.dial()
		for _, path := range []string{
			"", "/", "?q", "/a.txt", "/a.txt?q", "/a.txt/", "/%C3%A9%20b", "/none", "/none/", "/index.html", "/.", "/./", "//a.txt",
			"/site", "/site?q", "/site/", "/site//", "/site/index.html", "/site/../a.txt", "/list", "/list/", "/../secret",
		} {
			for _, method := range []string{http.MethodGet, http.MethodHead, http.MethodPut} {
				res, body := c.fetch(method, "/files"+path)
				res.Header.Del("Etag")
				assert.Equal(t, expectedOf(reference.ServeHTTP, method, "/files"+path, nil), outcomeOf(res.StatusCode, res.Header, body), "%s %s", method, path)
			}
		}
		// FileServer's answer to this one depends on the release of Go.
		res, body := c.fetch(http.MethodGet, "/files/site%2findex.html")
		assert.Equal(t, http.StatusMovedPermanently, res.StatusCode)
		assert.Empty(t, body)
	})
}
