package httpwire

import (
	"bytes"
	"maps"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor/http1/internal/message"
)

// parsed is one request as the parser saw it.
type parsed struct {
	method, target, body string
	trailers             map[string]string
	path, host, fields   string
	last                 bool
	end                  int // its offset in the stream
}

// parseStream offers stream to the parser in pieces of the sizes that next gives,
// as a connection would, until it runs out or is refused.
func parseStream(stream []byte, limits Limits, next func() int) (requests []parsed, err *Error) {
	var (
		h       RequestHead
		body    *Decoder
		current parsed
		content []byte
	)
	for used, arrived := 0, 0; ; {
		var n int
		if data := stream[used:arrived:arrived]; body == nil {
			if n, err = h.Parse(data, limits, &lastHost); n > 0 && err == nil {
				d := NewDecoder(h.Length, maxBody)
				current, body = parsed{method: string(h.Method.Of(data)), target: string(h.Target.Of(data))}, &d
				current.last = h.Last
				current.path, current.host, current.fields = string(h.Path.Of(data)), string(h.Host.Of(data)), string(h.Fields(data))
			}
		} else {
			var piece []byte
			piece, n, err = body.Next(data, limits.Head)
			content = append(content, piece...)
		}
		switch used += n; {
		case err != nil:
			return requests, err
		case body != nil && body.Done():
			current.body, current.trailers, current.end = string(content), maps.Collect(body.Trailers().All()), used
			requests, h, body, content = append(requests, current), RequestHead{}, nil, nil
		case n == 0 && arrived == len(stream):
			return requests, nil
		case n == 0:
			arrived = min(len(stream), arrived+next())
		}
	}
}

func every(size int) func() int { return func() int { return size } }

const (
	getLine     = "GET / HTTP/1.1\r\n"
	getHead     = getLine + "Host: a\r\n"
	postHead    = "POST / HTTP/1.1\r\nHost: a\r\n"
	chunkedHead = postHead + "Transfer-Encoding: chunked\r\n\r\n"
)

func withTarget(target string) string { return "GET " + target + " HTTP/1.1\r\nHost: a\r\n\r\n" }

func withHost(host string) string { return getLine + "Host: " + host + "\r\n\r\n" }

// smallLimits keeps every limit within reach of a short input.
// lastHost is shared by all tests, so that what one request has taught the parser meets every other.
var lastHost KnownHost

func smallLimits() Limits { return Limits{Target: 100, Head: 400} }

const maxBody = 1000

var wellFormed = []struct{ name, input, body string }{
	{"plain", getHead + "\r\n", ""},
	{"empty lines first", "\r\n\r\n" + getHead + "\r\n", ""},
	{"a bare LF first", "\n" + getHead + "\r\n", ""},
	{"bare LFs", "GET / HTTP/1.1\nHost: a\n\n", ""},
	{"bare LFs and a body", "POST / HTTP/1.1\nHost: a\nContent-Length: 2\n\nhi", "hi"},
	{"mixed endings without a body", getHead + "\n", ""},
	{"UTF-8 in the target", withTarget("/caf\xc3\xa9?q=\xc3\xa9"), ""},
	{"an empty Host", withHost(""), ""},
	{"a port alone as Host, which Go sends for http://:8080", withHost(":8080"), ""},
	{"a socket's path as Host", withHost("/run/app.sock"), ""},
	{"HTTP/1.0 without Host", "GET / HTTP/1.0\r\n\r\n", ""},
	{"a later minor version", "GET / HTTP/1.7\r\nHost: a\r\n\r\n", ""},
	{"an unusual method", "M-SEARCH / HTTP/1.1\r\nHost: a\r\n\r\n", ""},
	{"asterisk form", "OPTIONS * HTTP/1.1\r\nHost: a\r\n\r\n", ""},
	{"absolute form", withTarget("HTTPS://b:1/p?q"), ""},
	{"absolute form without a path", withTarget("http://b?q"), ""},
	{"what browsers leave unescaped", withTarget("/a|b[0]?c={d}&e=100%"), ""},
	{"the longest target", withTarget("/" + strings.Repeat("a", 99)), ""},
	{"the largest header", getHead + "X: " + strings.Repeat("a", 400-len(getHead)-7) + "\r\n\r\n", ""},
	{"IPv6 host", withHost("[::ffff:1.2.3.4]:80"), ""},
	{"IPv6 host with a zone", withHost("[fe80::1%25eth0]"), ""},
	{"host with an empty port", withHost("a_b.example:"), ""},
	{"empty value", getHead + "X:\r\n\r\n", ""},
	{"tabs and high bytes in a value", getHead + "X: caf\xc3\xa9\tand\xff more than eight\r\n\r\n", ""},
	{"any case and padding", "POST / HTTP/1.1\r\nhOST:\t a \t\r\ncontent-LENGTH:  002\t\r\n\r\nhi", "hi"},
	{"a body on GET", getHead + "Content-Length: 2\r\n\r\nhi", "hi"},
	{"a name that only resembles a length", postHead + "Content_Length: 2\r\n\r\n", ""},
	{"an expectation in HTTP/1.0", "POST / HTTP/1.0\r\nExpect: tea\r\n\r\n", ""},
	{"chunks", chunkedHead + "2\r\nhi\r\n00A\r\n\r\n0\r\n\r\nabc\r\n000\r\n\r\n", "hi\r\n0\r\n\r\nabc"},
	{"chunked in any case", postHead + "transfer-encoding:\tCHUNKED \r\n\r\n0\r\n\r\n", ""},
	{"extensions", chunkedHead + "2;a;b=c ; d = \"e;\\\"\"\r\nhi\r\n0;z\r\n\r\n", "hi"},
	{"trailers", chunkedHead + "1\r\nx\r\n0\r\nSum: 1\r\nContent-Length: 9\r\n\r\n", "x"},
	{"the largest body", chunkedHead + "3e8\r\n" + strings.Repeat("b", 1000) + "\r\n0\r\n\r\n", strings.Repeat("b", 1000)},
}

var illFormed = []struct {
	name, input string
	want        *Error
}{
	{"no method", " / HTTP/1.1\r\n", ErrRequestLine},
	{"a method that is no token", "G(T / HTTP/1.1\r\n", ErrRequestLine},
	{"an endless method", strings.Repeat("G", 65), ErrMethodSize},
	{"two spaces", "GET  / HTTP/1.1\r\n", ErrRequestLine},
	{"a tab for a space", "GET\t/ HTTP/1.1\r\n", ErrRequestLine},
	{"a space in the target", "GET /a b HTTP/1.1\r\n", ErrRequestLine},
	{"a space after the version", "GET / HTTP/1.1 \r\n", ErrRequestLine},
	{"no version", "GET /\r\n", ErrRequestLine},
	{"a version in lower case", "GET / http/1.1\r\n", ErrRequestLine},
	{"a version with two digits", "GET / HTTP/1.10\r\n", ErrRequestLine},
	{"HTTP/2", "GET / HTTP/2.0\r\n", ErrVersion},
	{"the HTTP/2 preface", "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", ErrVersion},
	{"a TLS hello", "\x16\x03\x01", ErrTLS},
	{"a PROXY header", "PROXY TCP4 10.0.0.1 10.0.0.2 1 2\r\n", ErrProxyHeader},
	{"a binary PROXY header", "\r\n\r\n\x00\r\nQUIT\n", ErrProxyHeader},
	{"a length behind a bare LF", postHead + "X: a\nContent-Length: 1\r\n\r\n", ErrMixedEndings},
	{"chunked behind a bare LF", postHead + "X: a\nTransfer-Encoding: chunked\r\n\r\n", ErrMixedEndings},
	{"a bare LF in the trailers", chunkedHead + "0\r\nX: a\n", ErrLineEnding},
	{"a bare LF after the last chunk", chunkedHead + "0\r\n\n", ErrLineEnding},
	{"a bare CR in a value", getHead + "X: a\rb\r\n", ErrLineEnding},

	{"a relative target", withTarget("a/b"), ErrTargetForm},
	{"asterisk with GET", withTarget("*"), ErrTargetForm},
	{"another scheme", withTarget("ftp://b/"), ErrTargetForm},
	{"a user in the target", withTarget("http://u@b/"), ErrHost},
	{"no host in the target", withTarget("http:///"), ErrHost},
	{"a fragment", withTarget("/a#b"), ErrTargetByte},
	{"NUL in the target", withTarget("/a\x00"), ErrTargetByte},
	{"a bad escape", withTarget("/%zz"), ErrEscape},
	{"a short escape", withTarget("/%4?1"), ErrEscape},
	{"CONNECT", "CONNECT b:443 HTTP/1.1\r\n", ErrConnect},
	{"a long target", "GET /" + strings.Repeat("a", 100), ErrTargetSize},
	{"a large header", getHead + "X: " + strings.Repeat("a", 400-len(getHead)-6) + "\r\n\r\n", ErrHeaderSize},
	{"endless empty lines", strings.Repeat("\r\n", 200), ErrHeaderSize},

	{"a space before the colon", getHead + "X : a\r\n", ErrFieldName},
	{"no name", getHead + ": a\r\n", ErrFieldName},
	{"no colon", getHead + "X\r\n", ErrFieldName},
	{"a high byte in a name", getHead + "\xc3\xa9: a\r\n", ErrFieldName},
	{"a folded line", getHead + "X: a\r\n b\r\n", ErrFolded},
	{"a blank before the first header", getLine + "\tHost: a\r\n", ErrFolded},
	{"NUL in a value", getHead + "X: 0123456789\x00123456789\r\n", ErrFieldValue},
	{"DEL in a value", getHead + "X: 0123456789\x7f123456789\r\n", ErrFieldValue},

	{"no Host", getLine + "\r\n", ErrNoHost},
	{"no Host with absolute form", "GET http://a/ HTTP/1.1\r\n\r\n", ErrNoHost},
	{"two Hosts", getHead + "host: a\r\n", ErrTwoHosts},
	{"a path that climbs in Host", withHost("/a/../b"), ErrHost},
	{"a path with a space in Host", withHost("/a b"), ErrHost},
	{"a list of hosts", withHost("a,b"), ErrHost},
	{"a path in Host", withHost("a/1"), ErrHost},
	{"a port that is no number", withHost("a:b"), ErrHost},
	{"an open bracket", withHost("[::1"), ErrHost},
	{"a name in brackets", withHost("[x::y]"), ErrHost},
	{"IPv4 in brackets", withHost("[1.2.3.4]"), ErrHost},

	{"a signed length", postHead + "Content-Length: +1\r\n", ErrLength},
	{"a negative length", postHead + "Content-Length: -1\r\n", ErrLength},
	{"a hexadecimal length", postHead + "Content-Length: 0x1\r\n", ErrLength},
	{"an empty length", postHead + "Content-Length: \r\n", ErrLength},
	{"a list of lengths", postHead + "Content-Length: 1, 1\r\n", ErrLength},
	{"two lengths", postHead + "Content-Length: 1\r\nContent-Length: 2\r\n", ErrLength},
	{"a length that overflows", postHead + "Content-Length: 9223372036854775808\r\n", ErrLength},
	{"a length, then chunked", postHead + "Content-Length: 0\r\nTransfer-Encoding: chunked\r\n\r\n", ErrAmbiguous},
	{"chunked, then a length", postHead + "Transfer-Encoding: chunked\r\nContent-Length: 1\r\n\r\n", ErrAmbiguous},
	{"chunked twice", postHead + "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n", ErrCodings},
	{"chunked before another coding", postHead + "Transfer-Encoding: chunked, gzip\r\n", ErrCodings},
	{"no chunked", postHead + "Transfer-Encoding: identity\r\n\r\n", ErrCodings},
	{"chunked with a Kelvin sign", postHead + "Transfer-Encoding: chun\u212aed\r\n\r\n", ErrCodings},
	{"an empty coding", postHead + "Transfer-Encoding:\r\n", ErrCodings},
	{"another coding first", postHead + "Transfer-Encoding: gzip, chunked\r\n\r\n", ErrCoding},
	{"chunked in HTTP/1.0", "POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n", ErrOldCoding},
	{"another expectation", postHead + "Expect: tea\r\n", ErrExpect},

	{"no chunk size", chunkedHead + "\r\n", ErrChunkSize},
	{"a blank before the size", chunkedHead + " 1\r\n", ErrChunkSize},
	{"a blank after the size", chunkedHead + "1 \r\n", ErrChunkSize},
	{"a prefix on the size", chunkedHead + "0x1\r\n", ErrChunkSize},
	{"a size that overflows", chunkedHead + "10000000000000001\r\n", ErrChunkSize},
	{"a bare LF after the size", chunkedHead + "1\nx", ErrLineEnding},
	{"a bare LF in a quoted extension", chunkedHead + "1;a=\"\nx", ErrLineEnding},
	{"an extension with no name", chunkedHead + "1;\r\n", ErrChunkExt},
	{"an extension with no value", chunkedHead + "1;a=\r\n", ErrChunkExt},
	{"an open quote", chunkedHead + "1;a=\"b\\\"\r\n", ErrChunkExt},
	{"text after an extension", chunkedHead + "1;a b\r\n", ErrChunkExt},
	{"an endless extension", chunkedHead + "1;" + strings.Repeat("a", maxChunkLine), ErrChunkExtBig},
	{"more extension than data", chunkedHead + strings.Repeat("1;"+strings.Repeat("a", 300)+"\r\nx\r\n", 3), ErrChunkExtBig},
	{"a chunk longer than its size", chunkedHead + "1\r\nxy\r\n", ErrChunkEnd},
	{"a bare LF after a chunk", chunkedHead + "1\r\nx\n", ErrLineEnding},
	{"chunks past the limit", chunkedHead + "1\r\nx\r\n3e8\r\n", ErrBodySize},
	{"a malformed trailer", chunkedHead + "0\r\nGET / HTTP/1.1\r\n\r\n", ErrFieldName},
	{"large trailers", chunkedHead + "0\r\nX: " + strings.Repeat("a", 400), ErrHeaderSize},
}

func TestWellFormedRequestsEndAtTheirLastByte(t *testing.T) {
	for _, c := range wellFormed {
		for _, size := range []int{1, 2, 7, 1 << 20} {
			got, err := parseStream([]byte(c.input+c.input), smallLimits(), every(size))
			require.Nil(t, err, c.name)
			require.Len(t, got, 2, c.name)
			for i, request := range got {
				assert.Equal(t, c.body, request.body, c.name)
				assert.Equal(t, (i+1)*len(c.input), request.end, c.name)
			}
		}
	}
}

func TestIllFormedRequestsAreRefusedWithTheirReason(t *testing.T) {
	for _, c := range illFormed {
		for _, size := range []int{1, 2, 7, 1 << 20} {
			got, err := parseStream([]byte(c.input), smallLimits(), every(size))
			assert.Empty(t, got, c.name)
			assert.Equal(t, c.want, err, c.name)
		}
	}
}

func TestTargetThatFillsTheHeaderLimitIsTooLong(t *testing.T) {
	_, err := parseStream([]byte("GET /"+strings.Repeat("a", 50)), Limits{Target: 1000, Head: 50}, every(9))
	assert.Equal(t, ErrTargetSize, err)
}

func TestWordwiseScanAgreesWithBytewiseScan(t *testing.T) {
	for _, filler := range []byte{' ', '~', 0x80, 0xff, '\t'} {
		for at := range 40 {
			for b := range 256 {
				p := bytes.Repeat([]byte{filler}, 40)
				p[at] = byte(b)
				if want, got := message.Skip(p, 0, message.ValueByte), message.SkipValue(p, 0); got != want {
					t.Fatalf("message.SkipValue(%q) = %d, want %d", p, got, want)
				}
			}
		}
	}
}

// Input that comes a byte at a time takes none of the short cuts.
func TestShortCutsAgreeWithTheGeneralRulesOnEveryByte(t *testing.T) {
	const request = "GET /a?b HTTP/1.1\r\nHost: a:1\r\nAccept-Language: en-GB, en, de, fr\r\nConnection: close\r\n\r\n"
	for at := range len(request) {
		for b := range 256 {
			stream := []byte(request)
			stream[at] = byte(b)
			want, wantErr := parseStream(stream, smallLimits(), every(1))
			got, err := parseStream(stream, smallLimits(), every(len(stream)))
			if err != wantErr || !reflect.DeepEqual(want, got) {
				t.Fatalf("%q: got %v, %v; want %v, %v", stream, got, err, want, wantErr)
			}
		}
	}
}
