package http1

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor/http1/internal/proxy"
	"github.com/evloop/evloop/reactor/reactortest"
)

// signed returns a body that only the request for target can have, in either direction.
func signed(target string) string {
	size, _ := strconv.Atoi(target[strings.LastIndexByte(target, '/')+1:])
	return target + pattern(size)
}

// A ledger is what the upstreams of a test have acted on.
type ledger struct {
	sync.Mutex
	posts map[string]int
}

// serveUnreliably answers the requests of c, and now and then dies or stalls in the middle of one.
func (l *ledger) serveUnreliably(t *testing.T, c net.Conn, random *rand.Rand) {
	defer c.Close()
	for in := bufio.NewReader(c); ; {
		req, err := http.ReadRequest(in)
		if err != nil {
			return
		}
		if req.Method == http.MethodPost {
			l.Lock()
			l.posts[req.RequestURI]++
			l.Unlock()
		}
		want := signed(req.RequestURI)
		if random.IntN(15) > 0 && req.Method != http.MethodGet { // Otherwise it answers early.
			body, err := io.ReadAll(req.Body)
			if err != nil {
				return
			}
			assert.True(t, string(body) == want, "the body of %s", req.RequestURI)
		}
		reply := []string{sizedReply(want), chunkedReply() + inChunk(want) + "0\r\n\r\n"}[random.IntN(2)]
		cut := random.IntN(len(reply))
		_, _ = io.WriteString(c, reply[:cut])
		if random.IntN(8) == 0 {
			return
		}
		time.Sleep([]time.Duration{0, 0, 0, proxy.HoldTime, 2 * time.Second}[random.IntN(5)])
		_, _ = io.WriteString(c, reply[cut:])
		if _, err := io.Copy(io.Discard, req.Body); err != nil {
			return
		}
	}
}

// visitUnreliably pipelines some requests, perhaps leaves early, and returns how many were answered in full.
func visitUnreliably(t *testing.T, addr, name string, random *rand.Rand) (served int) {
	c, err := reactortest.Dial(t, "tcp", addr)
	if err != nil {
		return 0
	}
	defer c.Close()
	var targets []string
	requests := ""
	for i := range 1 + random.IntN(4) {
		target := fmt.Sprintf("/%s/%d/%d", name, i, []int{0, 10, 3000, 150_000}[random.IntN(random.IntN(4)+1)])
		targets = append(targets, target)
		requests += []string{
			get(target), get(target), post(target, signed(target)),
			requestText("PUT", target, "Transfer-Encoding: chunked") + inChunk(signed(target)) + "0\r\n\r\n",
		}[random.IntN(4)]
	}
	go io.WriteString(c, requests) //nolint:errcheck // The reading side sees a failure too.
	patience := []time.Duration{time.Hour, time.Hour, time.Duration(random.IntN(2000)) * time.Microsecond}[random.IntN(3)]
	_ = c.SetReadDeadline(time.Now().Add(patience))
	start := time.Now()
	defer func() { assert.Less(t, time.Since(start), time.Hour, "%s was left waiting", name) }()

	in := bufio.NewReader(c)
	for _, target := range targets {
		res, err := http.ReadResponse(in, nil) //nolint:bodyclose // The connection is closed instead.
		if err != nil {
			break
		}
		body, err := io.ReadAll(res.Body)
		if err != nil {
			break
		}
		if res.StatusCode == http.StatusOK {
			served++
			assert.True(t, string(body) == signed(target), "the reply to %s: %.80q", target, body)
		} else {
			assert.Contains(t, []string{"Bad Gateway\n", "Gateway Timeout\n", "Service Unavailable\n"}, string(body))
		}
	}
	return served
}

// Whatever breaks, a reply that looks whole is the right one, no POST is sent twice, and nothing is left over.
func TestProxyUnderRandomFailures(t *testing.T) {
	served := 0
	for seed := range uint64(25) {
		synctest.Test(t, func(t *testing.T) {
			reactortest.Inject(t, reactortest.Faults{Seed: seed, SplitReads: 0.2, ShortWrites: 0.2, Resets: 0.002})
			s, book := newRig(t), &ledger{posts: map[string]int{}}
			var urls []string
			for i := range 1 + seed%3 {
				ln, err := reactortest.Listen(t, "tcp", "127.0.0.1:0")
				require.NoError(t, err)
				urls = append(urls, "http://"+ln.Addr().String())
				go func() {
					for n := i << 32; ; n++ {
						c, err := ln.Accept()
						if err != nil {
							return
						}
						go book.serveUnreliably(t, c, rand.New(rand.NewPCG(seed, n)))
					}
				}()
			}
			cfg := &ProxyConfig{ClientConfig: ClientConfig{MaxConns: 3, MaxWaiting: 4, Timeout: time.Duration(1+seed%4) * time.Second}}
			s.serve(mustProxy(s, cfg, urls...), &Config{StreamBody: func(*Request) bool { return seed%5 > 0 }})

			results := make(chan int)
			const visitors = 12
			for i := range visitors {
				random := rand.New(rand.NewPCG(^seed, uint64(i)))
				time.Sleep(time.Duration(1+random.IntN(3000)) * time.Microsecond)
				go func() { results <- visitUnreliably(t, s.addr, strconv.Itoa(i), random) }()
			}
			for range visitors {
				served += <-results
			}
			pass(5 * time.Minute)
			assert.Zero(t, s.loop.Stats().Conns)
			assert.Zero(t, s.loop.Stats().Timers)
			assert.Zero(t, s.loop.Stats().Held)
			book.Lock()
			defer book.Unlock()
			for target, n := range book.posts {
				assert.Equal(t, 1, n, target)
			}
		})
	}
	assert.Greater(t, served, 100)
}
