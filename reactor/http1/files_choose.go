package http1

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/evloop/evloop/reactor/http1/internal/message"
)

// A filePart is what a request for a file is answered with.
type filePart struct {
	status         int
	offset, length int64
}

func (p filePart) contentRange(size int64) string {
	return fmt.Sprintf("bytes %d-%d/%d", p.offset, p.offset+p.length-1, size)
}

// choose applies r's conditions and range to f, in the order of RFC 9110, section 13.2.2.
// It knows the forms that clients really send, and reports any other as not usual.
func (f *file) choose(r *Request) (part filePart, usual bool) {
	whole, unchanged := filePart{http.StatusOK, 0, f.size}, filePart{status: http.StatusNotModified}
	if !hasConditions(r) {
		return whole, true
	}
	if r.Header("If-Match") != "" || r.Header("If-Unmodified-Since") != "" {
		return whole, false
	}
	switch tags := r.Header("If-None-Match"); {
	case tags == "":
		if f.unchangedSince(r.Header("If-Modified-Since")) {
			return unchanged, true
		}
	case strings.TrimPrefix(tags, "W/") == f.etag:
		return unchanged, true
	case strings.Contains(tags, f.etag) || strings.Contains(tags, "*"):
		return whole, false
	}

	ranges := r.Header("Range")
	if ranges == "" {
		return whole, true
	}
	if version := r.Header("If-Range"); version != "" && version != f.etag && version != f.lastModified {
		isAnotherTag := version[0] == '"' && !strings.Contains(version, f.etag)
		return whole, isAnotherTag
	}
	return oneRange(ranges, f.size)
}

// hasConditions spares most requests a search for each of six headers.
func hasConditions(r *Request) bool {
	for left := r.head().Fields; len(left) > 0; {
		name, _, rest := left.Cut()
		if left = rest; message.EqualFold(name, "Range") || message.EqualFold(name[:min(len(name), 3)], "If-") {
			return true
		}
	}
	return false
}

func (f *file) unchangedSince(date string) bool {
	if date == "" || f.lastModified == "" {
		return false
	}
	since, err := http.ParseTime(date)
	return err == nil && f.modified.Unix() <= since.Unix()
}

// oneRange reads "bytes=FIRST-LAST", "bytes=FIRST-" or "bytes=-COUNT", if that names any of the size bytes.
func oneRange(header string, size int64) (part filePart, ok bool) {
	span, inBytes := strings.CutPrefix(header, "bytes=")
	from, to, dashed := strings.Cut(span, "-")
	first, firstErr := strconv.ParseUint(from, 10, 63)
	last, lastErr := strconv.ParseUint(to, 10, 63)
	start, end := int64(first), size
	switch {
	case !inBytes || !dashed:
		return part, false
	case from == "" && lastErr == nil:
		start = max(size-int64(last), 0)
	case firstErr == nil && lastErr == nil:
		end = min(int64(last), size-1) + 1
	case firstErr != nil || to != "":
		return part, false
	}
	return filePart{http.StatusPartialContent, start, end - start}, start < end
}

// codings is a set of the compressions that a file's twin can have.
type codings uint8

const (
	brotliCoding codings = 1 << iota
	gzipCoding
)

// twins lists the compressed forms of a file, the best first.
var twins = [...]struct {
	coding       codings
	name, suffix string
}{{brotliCoding, "br", ".br"}, {gzipCoding, "gzip", ".gz"}}

// acceptedCodings reads Accept-Encoding. Of the weights, only zero counts.
func acceptedCodings(header string) codings {
	if header == "" {
		return 0
	}
	var accepted, refused codings
	for item := range strings.SplitSeq(header, ",") {
		name, weight, _ := strings.Cut(item, ";")
		name = strings.TrimSpace(name)
		_, weight, weighed := strings.Cut(weight, "=")
		isZero := weighed && strings.Trim(weight, "0. \t") == ""
		for _, twin := range twins {
			switch named := strings.EqualFold(name, twin.name); {
			case named && isZero:
				refused |= twin.coding
			case named || name == "*" && !isZero:
				accepted |= twin.coding
			}
		}
	}
	return accepted &^ refused
}
