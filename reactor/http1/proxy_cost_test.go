package http1

import (
	"bytes"
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
)

// proxied returns a function that sends a browser's request over loopback, through a proxy to
// a server on the same loop, and reads the reply.
func proxied(tb testing.TB, scheme string) (roundTrip func()) {
	loop, err := reactor.New()
	require.NoError(tb, err)
	tb.Cleanup(func() { assert.NoError(tb, loop.Close()) })
	listen := func(h Handler, cfg *Config) string {
		ln, err := loop.Listen("tcp", "127.0.0.1:0", NewServer(loop, h, cfg).NewHandler, nil)
		require.NoError(tb, err)
		return ln.Addr().String()
	}
	proxy, err := NewProxy(loop, []string{scheme + "://" + listen(greet, nil), scheme + "://" + listen(greet, nil)}, nil)
	require.NoError(tb, err)
	done := false
	c, err := net.Dial("tcp", listen(proxy, &Config{StreamBody: streamAll, OnDone: func(*Request, Outcome) { done = true }}))
	require.NoError(tb, err)
	tb.Cleanup(func() { assert.NoError(tb, c.Close()) })

	request, reply := []byte(browserRequest), make([]byte, 1<<10)
	return func() {
		_, err := c.Write(request)
		for done = false; !done && err == nil; {
			_, err = loop.RunOnce()
		}
		n := 0
		if err == nil {
			n, err = io.ReadAtLeast(c, reply, 1)
		}
		if err != nil || !bytes.HasSuffix(reply[:n], []byte("Hello, World!")) {
			tb.Fatalf("got %q, %v", reply[:n], err)
		}
	}
}

func TestAProxiedRequestAllocatesNothing(t *testing.T) {
	for _, scheme := range []string{"http", "h2c"} {
		roundTrip := proxied(t, scheme)
		// Counted by the batch, since AllocsPerRun rounds down. Its first run makes the connections.
		assert.Zero(t, testing.AllocsPerRun(10, func() {
			for range 10 {
				roundTrip()
			}
		}), scheme)
	}
}

func BenchmarkProxy(b *testing.B) { benchmarkProxy(b, "http") }

func BenchmarkProxyToHTTP2(b *testing.B) { benchmarkProxy(b, "h2c") }

func benchmarkProxy(b *testing.B, scheme string) {
	roundTrip := proxied(b, scheme)
	b.ReportAllocs()
	for b.Loop() {
		roundTrip()
	}
}
