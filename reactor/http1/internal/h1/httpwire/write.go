package httpwire

import (
	"strconv"

	"github.com/evloop/evloop/reactor/http1/internal/message"
)

// CRLF ends a line, and the data of a chunk.
const CRLF = "\r\n"

// AppendLength adds a Content-Length line to dst.
func AppendLength(dst []byte, n int64) []byte {
	dst = append(dst, "Content-Length: "...)
	if n >= 10 && n < 100 {
		return append(dst, '0'+byte(n/10), '0'+byte(n%10), '\r', '\n')
	}
	return append(strconv.AppendInt(dst, n, 10), CRLF...)
}

// AppendChunkSize adds the line that comes before n bytes of data, which CRLF must
// follow. n must not be 0, which would end the body.
func AppendChunkSize(dst []byte, n int64) []byte {
	return append(strconv.AppendInt(dst, n, 16), CRLF...)
}

// AppendLastChunk adds the end of a chunked body, with its trailers.
func AppendLastChunk(dst []byte, trailers message.Fields) []byte {
	return append(append(append(dst, "0"+CRLF...), trailers...), CRLF...)
}
