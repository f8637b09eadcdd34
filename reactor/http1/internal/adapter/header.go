package adapter

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/evloop/evloop/reactor/http1/internal/message"
)

type field struct{ name, value string }

// finalFields lists the headers to send, by the conventions of net/http. start is
// the beginning of the body.
func finalFields(header http.Header, status int, start []byte) (fields []field) {
	if status == http.StatusNotModified {
		header.Del("Content-Type")
	} else if _, set := header["Content-Type"]; !set && len(start) > 0 && header.Get("Content-Encoding") == "" {
		header.Set("Content-Type", http.DetectContentType(start))
	}
	if values, set := header["Date"]; set && len(values) == 0 {
		fields = append(fields, field{"Date", ""})
	}
	return appendHeader(fields, header)
}

// interimFields returns the header of a 1xx reply, which says nothing of a body.
func interimFields(header http.Header) (lines message.Fields) {
	for _, f := range appendHeader(nil, header) {
		lines = message.AppendField(lines, f.name, f.value)
	}
	return lines.Remove("Content-Length").Remove("Transfer-Encoding")
}

// trailerFields lists the fields that the header announced in Trailer, or that are
// named with TrailerPrefix.
func trailerFields(announced, header http.Header) (fields []field) {
	for name := range strings.SplitSeq(strings.Join(announced["Trailer"], ","), ",") {
		name = http.CanonicalHeaderKey(strings.TrimSpace(name))
		fields = appendValues(fields, name, header[name])
	}
	for key, values := range header {
		if name, ok := strings.CutPrefix(key, http.TrailerPrefix); ok {
			fields = appendValues(fields, name, values)
		}
	}
	return fields
}

func appendHeader(fields []field, header http.Header) []field {
	for _, name := range slices.Sorted(maps.Keys(header)) {
		fields = appendValues(fields, name, header[name])
	}
	return fields
}

// appendValues leaves out an invalid name, as net/http does.
func appendValues(fields []field, name string, values []string) []field {
	if message.IsToken(name) {
		for _, value := range values {
			fields = append(fields, field{name, value})
		}
	}
	return fields
}
