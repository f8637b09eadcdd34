package http1

import (
	"bytes"
	"io"
	"net"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
)

const (
	simpleRequest  = "GET /plaintext HTTP/1.1\r\nHost: 127.0.0.1:8080\r\n\r\n"
	browserRequest = "GET /plaintext HTTP/1.1\r\nHost: www.example.com\r\nConnection: keep-alive\r\n" +
		"User-Agent: Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/130.0.0.0 Safari/537.36\r\n" +
		"Accept: text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,*/*;q=0.8\r\n" +
		"Accept-Encoding: gzip, deflate, br\r\nAccept-Language: en-GB,en;q=0.9\r\nSec-Fetch-Mode: navigate\r\n" +
		"Cookie: id=0123456789abcdef0123456789abcdef\r\n\r\n"
)

func greet(w *Response, r *Request) {
	if r.Method() == "GET" && r.Path() == "/plaintext" {
		_, _ = w.WriteString("Hello, World!")
	}
}

// pipeline returns a function that sends depth requests over loopback, runs the
// server until it has answered, and reads the replies.
func pipeline(tb testing.TB, h Handler, request string, depth int, opts ...reactor.Option) (roundTrip func()) {
	loop, err := reactor.New(opts...)
	require.NoError(tb, err)
	tb.Cleanup(func() { assert.NoError(tb, loop.Close()) })
	served := 0
	ln, err := loop.Listen("tcp", "127.0.0.1:0", NewServer(loop, func(w *Response, r *Request) {
		served++
		h(w, r)
	}, nil).NewHandler, nil)
	require.NoError(tb, err)
	c, err := net.Dial("tcp", ln.Addr().String())
	require.NoError(tb, err)
	tb.Cleanup(func() { assert.NoError(tb, c.Close()) })

	requests, replies := []byte(strings.Repeat(request, depth)), []byte(nil)
	return func() {
		_, err := c.Write(requests)
		for served = 0; served < depth && err == nil; {
			_, err = loop.RunNoWait()
		}
		if replies == nil {
			replies = make([]byte, loop.Stats().BytesWritten)
		}
		if err == nil {
			_, err = io.ReadFull(c, replies)
		}
		if err != nil || !bytes.HasSuffix(replies, []byte("Hello, World!")) {
			tb.Fatalf("got %q, %v", replies, err)
		}
	}
}

func TestSimpleRequestAllocatesNothing(t *testing.T) {
	const depth, rounds = 100, 200
	roundTrip := pipeline(t, func(w *Response, r *Request) {
		if r.Header("connection") == "keep-alive" {
			w.SetHeader("Content-Type", "text/plain")
			greet(w, r)
		}
	}, browserRequest, depth)
	// Counted by the batch, since AllocsPerRun rounds down. A buffer that the server made now and then would still
	// show in the bytes. Those allow only for each request's handle, one word in an array of a thousand.
	assert.Zero(t, testing.AllocsPerRun(rounds, roundTrip))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for range rounds {
		roundTrip()
	}
	runtime.ReadMemStats(&after)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(depth*rounds*10))
}

// BenchmarkRequest gives the time for one request, with the kernel's part spread over a pipeline.
func BenchmarkRequest(b *testing.B) {
	for name, request := range map[string]string{"simple": simpleRequest, "browser": browserRequest} {
		b.Run(name, func(b *testing.B) {
			const depth = 100
			roundTrip := pipeline(b, greet, request, depth)
			b.ReportAllocs()
			b.ResetTimer()
			for i := 0; i < b.N; i += depth {
				roundTrip()
			}
		})
	}
}
