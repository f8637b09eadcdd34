package files

import (
	"bytes"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/evloop/evloop/reactor/http1/internal/message"
)

// A part is what a request for a file is answered with.
type part struct {
	status         int
	offset, length int64
}

func (p part) contentRange(size int64) string {
	return fmt.Sprintf("bytes %d-%d/%d", p.offset, p.offset+p.length-1, size)
}

// wishes are the headers of a request that decide which file it gets, and how much of it. Each is its first line.
type wishes struct {
	accept, acceptEncoding                        []byte
	ifNoneMatch, ifModifiedSince, ranges, ifRange []byte
	forWriters                                    bool // If-Match or If-Unmodified-Since
}

// read finds them all in one pass.
func (w *wishes) read(fields message.Fields) {
	keep := func(first *[]byte, value []byte) {
		if *first == nil {
			*first = value
		}
	}
	for len(fields) > 0 {
		var name, value []byte
		name, value, fields = fields.Cut()
		switch initial := name[0] | 0x20; { // in lower case
		case initial != 'a' && initial != 'i' && initial != 'r':
		case message.EqualFold(name, "Accept"):
			keep(&w.accept, value)
		case message.EqualFold(name, "Accept-Encoding"):
			keep(&w.acceptEncoding, value)
		case message.EqualFold(name, "If-None-Match"):
			keep(&w.ifNoneMatch, value)
		case message.EqualFold(name, "If-Modified-Since"):
			keep(&w.ifModifiedSince, value)
		case message.EqualFold(name, "Range"):
			keep(&w.ranges, value)
		case message.EqualFold(name, "If-Range"):
			keep(&w.ifRange, value)
		case message.EqualFold(name, "If-Match"), message.EqualFold(name, "If-Unmodified-Since"):
			w.forWriters = true
		}
	}
}

// choose applies a request's conditions and range to f, in the order of RFC 9110, section 13.2.2.
// It knows the forms that clients really send, and reports any other as not usual.
func (f *file) choose(w *wishes) (p part, usual bool) {
	whole, unchanged := part{http.StatusOK, 0, f.size}, part{status: http.StatusNotModified}
	switch tags := w.ifNoneMatch; {
	case w.forWriters && !f.isListing:
		return whole, false
	case len(tags) == 0:
		if len(w.ifModifiedSince) > 0 && f.unchangedSince(string(w.ifModifiedSince)) {
			return unchanged, true
		}
	case f.isListing: // It has a date, but no tag and no ranges.
	case string(bytes.TrimPrefix(tags, []byte("W/"))) == f.etag:
		return unchanged, true
	case strings.Contains(string(tags), f.etag) || bytes.ContainsRune(tags, '*'):
		return whole, false
	}
	if len(w.ranges) == 0 || f.isListing {
		return whole, true
	}
	if version := string(w.ifRange); version != "" && version != f.etag && version != f.lastModified {
		isAnotherTag := version[0] == '"' && !strings.Contains(version, f.etag)
		return whole, isAnotherTag
	}
	return oneRange(string(w.ranges), f.size)
}

// oneRange reads "bytes=FIRST-LAST", "bytes=FIRST-" or "bytes=-COUNT", if that names any of the size bytes.
func oneRange(header string, size int64) (p part, ok bool) {
	span, inBytes := strings.CutPrefix(header, "bytes=")
	from, to, dashed := strings.Cut(span, "-")
	first, firstErr := strconv.ParseUint(from, 10, 63)
	last, lastErr := strconv.ParseUint(to, 10, 63)
	start, end := int64(first), size
	switch {
	case !inBytes || !dashed:
		return p, false
	case from == "" && lastErr == nil:
		start = max(size-int64(last), 0)
	case firstErr == nil && lastErr == nil:
		end = min(int64(last), size-1) + 1
	case firstErr != nil || to != "":
		return p, false
	}
	return part{http.StatusPartialContent, start, end - start}, start < end
}
