package middleware

import (
	"cmp"
	"compress/gzip"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/evloop/evloop/reactor/http1"
)

// CompressConfig configures [Compress]. A zero field takes its default.
type CompressConfig struct {
	// Level is from 1, the fastest, to 9, the smallest. Default 1, since the loop serves nobody else meanwhile.
	Level int

	// MinSize is the size of the smallest body that is compressed. Default 1 KiB. A stream of unknown size always is.
	MinSize int64

	// Compressible reports whether bodies of a type are worth compressing. It is given the type in lower case and
	// without parameters, such as "text/html". By default those are text, JSON, XML, SVG, JavaScript, WebAssembly,
	// and the formats of fonts and icons that have no compression of their own.
	Compressible func(mediaType string) bool
}

// Compress sends the replies of next with gzip, to clients that accept it. A nil cfg means the defaults.
// It panics if cfg.Level is out of range.
//
// It leaves alone a range, a body that has a Content-Encoding or a digest, and an exchange that says
// "Cache-Control: no-transform". Every reply that could be compressed says "Vary: Accept-Encoding". One that is loses
// Accept-Ranges, and its ETag becomes weak, so that conditional requests still work but no range is joined to it.
//
// What a stream writes is sent at once, so no event is held back. A large body is compressed a little in each turn of
// the loop, and only as fast as the client reads. A reply that is waiting holds no compressor.
//
// The size of a compressed page tells something of its content. So do not compress one that has both a secret and
// text that another site can choose.
func Compress(next http1.Handler, cfg *CompressConfig) http1.Handler {
	c := new(compression)
	if cfg != nil {
		c.CompressConfig = *cfg
	}
	c.Level, c.MinSize = cmp.Or(c.Level, gzip.BestSpeed), cmp.Or(c.MinSize, 1<<10)
	if c.Level < gzip.DefaultCompression || c.Level > gzip.BestCompression {
		panic("middleware: the Level of Compress must be from 1 to 9")
	}
	if c.Compressible == nil {
		c.Compressible = isCompressible
	}
	return http1.Streaming(func(w *http1.Response, r *http1.Request) {
		w.Filter(func(head *http1.ReplyHead, out io.Writer) io.WriteCloser { return c.filter(r, head, out) })
		w.Continue(next)
	})
}

type compression struct{ CompressConfig }

func (c *compression) filter(r *http1.Request, head *http1.ReplyHead, out io.Writer) io.WriteCloser {
	header := &head.Header
	if head.Status == http.StatusNotModified {
		// It has no type or size to go by, so the tag that the client sent says which form the client has.
		addVary(header, "Accept-Encoding")
		if tag := header.Get("Etag"); tag != "" && strings.Contains(r.Header("If-None-Match"), "W/"+tag) {
			header.Set("Etag", "W/"+tag)
		}
		return nil
	}
	if !c.suits(head) {
		return nil
	}
	addVary(header, "Accept-Encoding")
	if head.Status == http.StatusPartialContent || !prefersGzip(r) || r.HeaderHasToken("Cache-Control", "no-transform") {
		return nil
	}
	header.Set("Content-Encoding", "gzip")
	header.Del("Accept-Ranges")
	if tag := header.Get("Etag"); tag != "" && !strings.HasPrefix(tag, "W/") {
		header.Set("Etag", "W/"+tag)
	}
	return newGzipStream(out, c.Level)
}

// suits reports whether a reply, or the whole that it is a range of, would be compressed for some client.
func (c *compression) suits(head *http1.ReplyHead) bool {
	header := head.Header
	switch status := head.Status; {
	case status < http.StatusOK, status == http.StatusNoContent, status == http.StatusResetContent:
		return false
	case status != http.StatusPartialContent && head.Length >= 0 && head.Length < max(c.MinSize, 1):
		return false
	}
	for coding := range itemsOf(header.All(), "Content-Encoding") {
		if !strings.EqualFold(coding, "identity") {
			return false
		}
	}
	hasDigest := slices.ContainsFunc(digestHeaders, func(name string) bool { return header.Get(name) != "" })
	mediaType, _, _ := strings.Cut(header.Get("Content-Type"), ";")
	return !hasDigest && !lists(header, "Cache-Control", "no-transform") && c.Compressible(strings.ToLower(strings.TrimSpace(mediaType)))
}

// digestHeaders describe a body's exact bytes.
var digestHeaders = []string{"Content-Digest", "Repr-Digest", "Digest", "Content-Md5"}

func isCompressible(mediaType string) bool {
	switch mediaType {
	case "application/json", "application/x-ndjson", "application/jsonl", "application/xml", "application/yaml",
		"application/javascript", "application/x-javascript", "application/wasm",
		"font/ttf", "font/otf", "application/vnd.ms-fontobject", "image/x-icon", "image/vnd.microsoft.icon", "image/bmp":
		return true
	}
	isStructured := strings.HasSuffix(mediaType, "+json") || strings.HasSuffix(mediaType, "+xml")
	return strings.HasPrefix(mediaType, "text/") || isStructured && !strings.HasPrefix(mediaType, "application/grpc")
}

// prefersGzip reads Accept-Encoding by RFC 9110, section 12.5.3. A coding that is not named has the weight of "*".
func prefersGzip(r *http1.Request) bool {
	const unnamed = -1.0
	zipped, plain, others := unnamed, unnamed, 0.0
	for item := range itemsOf(r.Headers(), "Accept-Encoding") {
		name, parameter, _ := strings.Cut(item, ";")
		weight := 1.0
		if key, text, _ := strings.Cut(parameter, "="); strings.EqualFold(strings.TrimSpace(key), "q") {
			weight, _ = strconv.ParseFloat(strings.TrimSpace(text), 64) // One that cannot be read counts as 0.
			weight = max(weight, 0)
		}
		switch strings.ToLower(strings.TrimSpace(name)) {
		case "gzip", "x-gzip":
			zipped = weight
		case "identity":
			plain = weight
		case "*":
			others = weight
		}
	}
	if zipped == unnamed {
		zipped = others
	}
	if plain == unnamed {
		plain = others
	}
	return zipped > 0 && zipped >= plain
}
