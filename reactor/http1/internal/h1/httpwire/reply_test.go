package httpwire

import (
	"bufio"
	"bytes"
	"io"
	"math"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const replyLimit = 256

// A parsedReply is all that a client learns from some bytes.
type parsedReply struct {
	status    int
	fields    string
	body      string
	used      int // 0 unless the reply is complete
	reusable  bool
	keepAlive int64
	fault     *Error
}

// parseReply offers data in steps of the given size, as a connection would.
func parseReply(data []byte, step int) (r parsedReply) {
	var head ReplyHead
	var body Decoder
	for at, have := 0, 0; r.fault == nil; {
		var piece []byte
		var n int
		switch {
		case r.status == 0:
			if n, r.fault = head.Parse(data[:have], replyLimit); n > 0 {
				r.status, r.fields, r.reusable, r.keepAlive = head.Status, string(head.Fields(data)), head.Reusable(), head.KeepAlive
				body = NewDecoder(head.BodyLength(), math.MaxInt64)
			}
		case body.Done():
			r.used = at
			return r
		default:
			piece, n, r.fault = body.Next(data[at:have], replyLimit)
			r.body += string(piece)
		}
		if at += n; n == 0 {
			if have == len(data) {
				break
			}
			have = min(have+step, len(data))
		}
	}
	return r
}

var replyFaults = map[string]*Error{
	"HTTP/2 200\r\n":                                  ErrStatusLine,
	"http/1.1 200 OK\r\n":                             ErrStatusLine,
	"\r\nHTTP/1.1 200 OK\r\n":                         ErrStatusLine,
	"HTTP/1.1 099 OK\r\n":                             ErrStatusLine,
	"HTTP/1.1 2000 OK\r\n":                            ErrStatusLine,
	"HTTP/1.1 20\r\n":                                 ErrStatusLine,
	"HTTP/1.1 200 O\x00K\r\n":                         ErrStatusLine,
	"HTTP/1.1 200 O\rK\r\n":                           ErrLineEnding,
	"HTTP/1.1200 OK\r\n":                              ErrStatusLine,
	"HTTP/1.1 200\r\nA B: c\r\n\r\n":                  ErrFieldName,
	"HTTP/1.1 200\r\nA: b\r\n c\rd\r\n\r\n":           ErrLineEnding,
	"HTTP/1.1 200\r\nContent-Length: 1, 2\r\n\r\n":    ErrLength,
	"HTTP/1.1 200\r\nContent-Length: 1\r\n 2\r\n\r\n": ErrLength,
	"HTTP/1.1 200\r\nContent-Length: 1\r\nTransfer-Encoding : chunked\r\n\r\n": ErrAmbiguous,
	"HTTP/1.1 200\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n":           ErrLength,
	"HTTP/1.1 200\r\nContent-Length: 0\r\nContent-Length: x\r\n\r\n":           ErrLength,
	"HTTP/1.1 200\r\nContent-Length: +1\r\n\r\n":                               ErrLength,
	"HTTP/1.1 200\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n":  ErrAmbiguous,
	"HTTP/1.1 200\r\nTransfer-Encoding: gzip, chunked\r\n\r\n":                 ErrCoding,
	"HTTP/1.0 200\r\nTransfer-Encoding: chunked\r\n\r\n":                       ErrOldCoding,
	"HTTP/1.1 200 " + strings.Repeat("a", replyLimit):                          ErrHeaderSize,
}

func TestReplyFaults(t *testing.T) {
	for text, want := range replyFaults {
		assert.Same(t, want, parseReply([]byte(text), 1).fault, "%q", text)
	}
}

var goodReplies = map[string]parsedReply{
	"HTTP/1.1 \t 204\tNo\r\n\r\n":                                  {status: 204, reusable: true},
	"HTTP/1.1 204\r\n x: y\r\nA \t: b\r\n\t c\n d\r\nE: f\r\n\r\n": {status: 204, fields: "A: b c d\r\nE: f\r\n"},
	"HTTP/1.1 200\r\nContent-Length :\r\n 1\r\n\r\nx":              {status: 200, fields: "Content-Length: 1\r\n", body: "x"},
	"HTTP/1.1 200\r\nContent-Length: 1, 1\r\n\r\nx":                {status: 200, fields: "Content-Length: 1, 1\r\n", body: "x", reusable: true},
	"HTTP/1.1 200\r\nTransfer-Encoding: chunked,\r\n\r\n0\r\n\r\n": {status: 200, fields: "Transfer-Encoding: chunked,\r\n", reusable: true},
	"HTTP/1.1 304\r\nContent-Length: x\r\n\r\n":                    {status: 304, fields: "Content-Length: x\r\n"},
	"HTTP/1.1 204\r\nTransfer-Encoding: gzip\r\n\r\n":              {status: 204, fields: "Transfer-Encoding: gzip\r\n"},
	"HTTP/1.1 204\r\n\r\n":                                         {status: 204, reusable: true},
	"HTTP/1.1 103 \r\nLink: a\r\n\r\n":                             {status: 103, fields: "Link: a\r\n", reusable: true},
	"HTTP/1.0 999 Tr\xe8s\tbien\nContent-Length:1\n\nx":            {status: 999, fields: "Content-Length:1\n", body: "x"},
	"HTTP/1.1 204 No\r\nContent-Length: 1\r\n\r\n":                 {status: 204, fields: "Content-Length: 1\r\n"},
	"HTTP/1.1 304 No\r\nKeep-Alive: max=9, Timeout=5\r\n\r\n":      {status: 304, fields: "Keep-Alive: max=9, Timeout=5\r\n", reusable: true, keepAlive: 5},
	"HTTP/1.1 200 OK\r\nContent-Length: 1\r\ncontent-length: 1\r\n\r\nx": {
		status: 200, fields: "Content-Length: 1\r\ncontent-length: 1\r\n", body: "x", reusable: true,
	},
	"HTTP/1.1 200 Script output follows\r\nServer: a\r\nContent-Length: 1\n\nx": {
		status: 200, fields: "Server: a\r\nContent-Length: 1\n", body: "x",
	},
	"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\nA: b\r\n\r\n": {
		status: 200, fields: "Transfer-Encoding: chunked\r\n", body: "x", reusable: true,
	},
}

func TestGoodReplies(t *testing.T) {
	for text, want := range goodReplies {
		want.used = len(text)
		assert.Equal(t, want, parseReply([]byte(text+"next"), 1), "%q", text)
	}
}

func TestOnlyAReplyWithNoLengthEndsWithItsConnection(t *testing.T) {
	for text, want := range map[string]bool{"": true, "Content-Length: 0\r\n": false, "Content-Length: 9223372036854775807\r\n": false} {
		var head ReplyHead
		_, fault := head.Parse([]byte("HTTP/1.1 200 OK\r\n"+text+"\r\n"), replyLimit)
		require.Nil(t, fault)
		assert.Equal(t, want, head.BodyLength() == UntilClose, text)
		head.ToHead = true
		assert.Zero(t, head.BodyLength())
		assert.False(t, head.Interim())
	}
}

// FuzzReply checks that splitting the input changes nothing, and that net/http never finds
// another status, body or end in a reply that we accept.
func FuzzReply(f *testing.F) {
	for text := range replyFaults {
		f.Add([]byte(text), uint8(0))
	}
	for text := range goodReplies {
		f.Add([]byte(text), uint8(2))
	}
	f.Fuzz(func(t *testing.T, data []byte, step uint8) {
		ours := parseReply(data, len(data))
		require.Equal(t, ours, parseReply(data, int(step)+1))
		if ours.used == 0 || bytes.Contains(data, []byte(" :")) || bytes.Contains(data, []byte("\t:")) {
			return // net/http takes a blank before a colon for part of the name.
		}
		in := bufio.NewReader(bytes.NewReader(data))
		theirs, err := http.ReadResponse(in, nil)
		if err != nil {
			return // It refuses a few things that mean nothing to us, such as a Trailer that names Content-Length.
		}
		defer theirs.Body.Close()
		require.Equal(t, theirs.StatusCode, ours.status)
		if body, err := io.ReadAll(theirs.Body); err == nil {
			rest, _ := io.ReadAll(in)
			require.Equal(t, string(body), ours.body)
			require.Equal(t, len(data)-len(rest), ours.used)
		}
	})
}
