package httpwire

import "strconv"

// CRLF ends a line, and the data of a chunk.
const CRLF = "\r\n"

// AppendField adds a field line to dst. The name must be a token. Control
// characters in the value become spaces, so that it cannot split a message.
func AppendField[N, V Text](dst []byte, name N, value V) []byte {
	dst = append(append(dst, name...), ": "...)
	start := len(dst)
	dst = append(dst, value...)
	for i := skipValue(dst, start); i < len(dst); i = skipValue(dst, i) {
		dst[i] = ' '
	}
	return append(dst, CRLF...)
}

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
func AppendLastChunk(dst []byte, trailers Fields) []byte {
	return append(append(append(dst, "0"+CRLF...), trailers...), CRLF...)
}
