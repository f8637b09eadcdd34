//go:build linux

package load

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func serve(t *testing.T, handle func(net.Conn)) netip.AddrPort {
	ln, err := net.Listen("tcp4", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { ln.Close() })
	go func() {
		for c, err := ln.Accept(); err == nil; c, err = ln.Accept() {
			go func() {
				defer c.Close()
				handle(c)
			}()
		}
	}()
	return netip.MustParseAddrPort(ln.Addr().String())
}

// echoing answers each message of size bytes with what change makes of it.
func echoing(size int, change func(message []byte) []byte) func(net.Conn) {
	return func(c net.Conn) {
		for message := make([]byte, size); ; {
			if _, err := io.ReadFull(c, message); err != nil {
				return
			}
			if _, err := c.Write(change(message)); err != nil {
				return
			}
		}
	}
}

func TestEveryLoadCountsWhatTheServerAnswered(t *testing.T) {
	const connections = 3
	loads := map[string]func(*Pool) (int, error){
		"saturate": func(p *Pool) (int, error) { return p.Saturate(10 * time.Millisecond) },
		"exchange": func(p *Pool) (int, error) { return 10, p.Exchange(10) },
		"pace": func(p *Pool) (int, error) {
			latencies, err := p.Pace(1000, 10*time.Millisecond)
			return len(latencies), err
		},
	}
	for name, load := range loads {
		t.Run(name, func(t *testing.T) {
			var answered atomic.Int64
			pool, err := Open(serve(t, echoing(100_000, func(m []byte) []byte { answered.Add(1); return m })), Echo(100_000), connections)
			require.NoError(t, err)
			defer pool.Close()
			n, err := load(pool)
			require.NoError(t, err)
			assert.GreaterOrEqual(t, n, connections)
			assert.EqualValues(t, connections+n, answered.Load())
		})
	}
}

func TestWrongEchoIsCaught(t *testing.T) {
	var first []byte
	faults := map[string]func([]byte) []byte{
		"changed": func(m []byte) []byte { m[63]++; return m },
		"doubled": func(m []byte) []byte { return bytes.Repeat(m, 2) },
		"stale": func(m []byte) []byte {
			if first == nil {
				first = bytes.Clone(m)
			}
			return first
		},
	}
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			pool, err := Open(serve(t, echoing(64, fault)), Echo(64), 1)
			if err == nil {
				defer pool.Close()
				err = pool.Exchange(1)
			}
			assert.ErrorContains(t, err, "wrong reply")
			assert.ErrorContains(t, Converse(serve(t, echoing(64, fault)), Echo(64), 2), "wrong reply")
		})
	}
}

func TestChangedStreamIsCaught(t *testing.T) {
	assert.NoError(t, Stream(serve(t, echoing(mebibyte, bytes.Clone)), 2))
	assert.ErrorContains(t, Stream(serve(t, echoing(mebibyte, bytes.ToUpper)), 2), "changed")
}

func TestHelloWantsEveryReplyWholeAndRight(t *testing.T) {
	const good = "HTTP/1.1 200 OK\r\nContent-Length: 13\r\n\r\nHello, World!"
	two := []byte(good + good)
	for cut := range len(two) {
		used, err := Hello(2).reply(0, two[:cut])
		require.NoError(t, err)
		require.Zero(t, used)
	}
	used, err := Hello(2).reply(0, two)
	assert.NoError(t, err)
	assert.Equal(t, len(two), used)

	for _, second := range []string{strings.Replace(good, "200", "500", 1), strings.Replace(good, "World", "Earth", 1), good + good} {
		_, err := Hello(2).reply(0, []byte(good+second))
		assert.Error(t, err, second)
	}
}

func TestNewcomersWithAWrongReplyCountAsFailed(t *testing.T) {
	const busy, newcomers = 2, 10
	var busyClients sync.Map
	var seen atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, known := busyClients.Load(r.RemoteAddr)
		if !known {
			n := seen.Add(1)
			if n <= busy {
				busyClients.Store(r.RemoteAddr, nil)
			} else if n%2 == 0 {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		}
		fmt.Fprint(w, "Hello, World!")
	}))
	defer server.Close()
	addr := netip.MustParseAddrPort(server.Listener.Addr().String())
	pool, err := Open(addr, Hello(4), busy)
	require.NoError(t, err)
	defer pool.Close()

	waits, failed, err := pool.Newcomers(newcomers)
	require.NoError(t, err)
	assert.Equal(t, newcomers/2, failed)
	assert.NotContains(t, waits, time.Duration(0))
}

func TestWrongGreetingIsCaught(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.URL.Path[1:]) }))
	defer server.Close()
	assert.NoError(t, GetHello(server.URL+"/Hello, World!"))
	assert.ErrorContains(t, GetHello(server.URL+"/Goodbye"), "wrong reply")
}
