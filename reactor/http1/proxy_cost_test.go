package http1

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"io"
	"net"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/h2"
)

// A proxyBench is a client's socket to a proxy, whose upstreams are on the same loop.
type proxyBench struct {
	net.Conn
	loop *reactor.Loop
	done int // how many requests the proxy has finished
}

// await runs the loop until the proxy has finished n more requests.
func (b *proxyBench) await(n int) (err error) {
	for b.done = 0; b.done < n && err == nil; {
		_, err = b.loop.RunOnce()
	}
	return err
}

func newProxyBench(tb testing.TB, scheme string) *proxyBench {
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
	b := &proxyBench{loop: loop}
	b.Conn, err = net.Dial("tcp", listen(proxy, &Config{StreamBody: streamAll, OnDone: func(*Request, Outcome) { b.done++ }}))
	require.NoError(tb, err)
	tb.Cleanup(func() { assert.NoError(tb, b.Close()) })
	return b
}

// proxied returns a function that sends a browser's request through a proxy, and reads the reply.
func proxied(tb testing.TB, scheme string) (roundTrip func()) {
	c := newProxyBench(tb, scheme)
	request, reply := []byte(browserRequest), make([]byte, 1<<10)
	return func() {
		_, err := c.Write(request)
		if err == nil {
			err = c.await(1)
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

func skipWhereErrorsAllocate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the last look at a kept connection finds nothing, and package windows allocates the error that says so")
	}
}

func TestAProxiedRequestAllocatesNothing(t *testing.T) {
	skipWhereErrorsAllocate(t)
	for _, scheme := range []string{"http", "h2c"} {
		roundTrip := proxied(t, scheme)
		for range 100 { // These make the connections, and let the arrays of handles grow.
			roundTrip()
		}
		// Counted by the batch, since AllocsPerRun rounds down.
		assert.Zero(t, testing.AllocsPerRun(100, func() {
			for range 10 {
				roundTrip()
			}
		}), scheme)
	}
}

func TestProxiedStreamsAllocateNothing(t *testing.T) {
	skipWhereErrorsAllocate(t)
	const streams = 8
	for _, scheme := range []string{"http", "h2c"} {
		c, id, replies := newProxyBench(t, scheme), uint32(1), make([]byte, 16<<10)
		_, err := io.WriteString(c, h2.Preface)
		require.NoError(t, err)
		newFramer(c).settings()
		// GET and http are in HPACK's static table, and :path and :authority are literals.
		request := append([]byte{0, 0, 17, headersFrame, endStreamFlag | endHeadersFlag, 0, 0, 0, 0}, "\x82\x86\x04\x0a/plaintext\x01\x01a"...)
		batch := bytes.Repeat(request, streams)
		roundTrip := func() {
			for i := range streams {
				binary.BigEndian.PutUint32(batch[i*len(request)+5:], id)
				id += 2
			}
			_, sendErr := c.Write(batch)
			loopErr := c.await(streams)
			n, readErr := c.Read(replies)
			if err := cmp.Or(sendErr, loopErr, readErr); err != nil || !bytes.Contains(replies[:n], []byte("Hello, World!")) {
				t.Fatalf("got %q, %v", replies[:n], err)
			}
		}
		for range 10 {
			roundTrip()
		}
		assert.Zero(t, testing.AllocsPerRun(50, roundTrip), scheme)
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
