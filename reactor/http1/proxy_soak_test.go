package http1

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/h2"
	"github.com/evloop/evloop/reactor/reactortest"
)

// A ficklePeer is either end of an HTTP/2 connection. It has tiny windows, is slow to open them, and at random
// resets streams. As a server it also refuses streams, says GOAWAY, and dies.
type ficklePeer struct {
	reactor.BaseHandler
	*framer
	t      *testing.T
	conn   *reactor.Conn
	random *rand.Rand

	book    *ledger  // a server's
	targets []string // a client's
	done    func(served int)

	streams      map[uint32]*fickleStream
	window       int // for sending, of the connection
	streamWindow int // for sending, with which each stream begins
	lastID       uint32
	served       int
	greeted      bool
	leaving      bool
}

type fickleStream struct {
	target, method, status string
	in                     strings.Builder
	out                    string
	credit                 int // what the other end has added to the window, less what has been sent
	sending, trails        bool
}

func (p *ficklePeer) oneIn(n int) bool { return p.random.IntN(n) == 0 }

func (p *ficklePeer) later(fn func()) {
	delay := []time.Duration{0, 0, 0, 0, time.Millisecond, 30 * time.Millisecond}[p.random.IntN(6)]
	p.conn.Loop().SetTimeout(delay, fn)
}

func (p *ficklePeer) OnOpen(c *reactor.Conn) {
	p.conn, p.framer, p.streams = c, newFramer(c), map[uint32]*fickleStream{}
	p.window, p.streamWindow, p.greeted = firstWindow, firstWindow, p.book == nil
	if p.book == nil {
		_, _ = c.WriteString(h2.Preface)
	}
	p.settings(windowSetting, []uint32{700, 5000, firstWindow}[p.random.IntN(3)], maxStreamsSetting, 1+p.random.Uint32N(5))
	for i, target := range p.targets {
		id, s := uint32(2*i+1), &fickleStream{target: target, method: []string{"GET", "GET", "POST", "PUT"}[p.random.IntN(4)]}
		p.streams[id] = s
		p.begin(id, s, s.method != "GET", ":method: "+s.method, ":scheme: http", ":authority: a", ":path: "+target)
	}
}

// begin sends a head, and readies the body that only this stream can have.
func (p *ficklePeer) begin(id uint32, s *fickleStream, withBody bool, fields ...string) {
	if withBody {
		s.out, s.sending, s.trails = signed(s.target), true, p.oneIn(3)
		if p.oneIn(2) {
			fields = append(fields, "content-length: "+strconv.Itoa(len(s.out)))
		}
	}
	p.headers(id, !withBody, fields...)
	if p.oneIn(8) {
		p.later(func() { p.reset(id, []uint32{cancelCode, internalCode}[p.random.IntN(2)]) })
	}
	p.pump()
}

func (p *ficklePeer) reset(id, code uint32) {
	if p.streams[id] != nil {
		p.numbers(resetFrame, id, code)
		p.forget(id)
	}
}

func (p *ficklePeer) forget(id uint32) {
	delete(p.streams, id)
	if len(p.streams) == 0 && (p.leaving || p.book == nil) {
		_ = p.conn.Close()
	}
}

// pump sends what the windows allow.
func (p *ficklePeer) pump() {
	for _, id := range slices.Sorted(maps.Keys(p.streams)) {
		s := p.streams[id]
		for s.sending {
			n := min(len(s.out), 1+p.random.IntN(largestFrame), p.window, p.streamWindow+s.credit)
			if n <= 0 {
				break
			}
			piece := s.out[:n]
			s.out, s.credit, p.window = s.out[n:], s.credit-n, p.window-n
			s.sending = s.out != ""
			p.data(id, !s.sending && !s.trails, piece)
			if !s.sending && s.trails {
				p.headers(id, true, "sum: 1")
			}
			if !s.sending && p.book != nil {
				p.forget(id)
			}
		}
	}
}

func (p *ficklePeer) OnData(_ *reactor.Conn, data []byte) (used int) {
	if !p.greeted {
		if len(data) < len(h2.Preface) {
			return 0
		}
		p.greeted, used = true, len(h2.Preface)
	}
	for f, n := p.cut(p.t, data[used:]); n > 0 && !p.conn.Closed(); f, n = p.cut(p.t, data[used:]) {
		used += n
		p.receive(f)
	}
	p.pump()
	return used
}

func (p *ficklePeer) receive(f rawFrame) {
	if f.kind == headersFrame && p.book != nil && f.id > p.lastID {
		p.admit(f)
	}
	if size := uint32(len(f.payload)); f.kind == dataFrame && size > 0 {
		p.later(func() {
			p.numbers(windowFrame, 0, size)
			p.numbers(windowFrame, f.id, size)
		})
	}
	switch s := p.streams[f.id]; {
	case f.kind == settingsFrame:
		if window, ok := windowIn(f.payload); ok {
			p.streamWindow = window
		}
	case f.kind == windowFrame && f.id == 0:
		p.window += int(f.number())
	case s == nil:
	case f.kind == windowFrame:
		s.credit += int(f.number())
	case f.kind == resetFrame:
		p.forget(f.id)
	case f.kind == dataFrame:
		s.in.Write(f.payload)
	case f.kind == headersFrame:
		s.status = cmp.Or(f.field(":status"), s.status)
	}
	if s := p.streams[f.id]; s != nil && f.ends() {
		p.heardAll(f.id, s)
	}
}

// admit decides whether a server acts on a request.
func (p *ficklePeer) admit(f rawFrame) {
	previous := p.lastID
	p.lastID = f.id
	switch {
	case p.leaving:
	case p.oneIn(6):
		p.numbers(resetFrame, f.id, refusedCode)
	case p.oneIn(8):
		p.leaving = true
		p.numbers(goAwayFrame, 0, previous, 0)
		p.forget(f.id)
	default:
		p.streams[f.id] = &fickleStream{target: f.field(":path"), method: f.field(":method")}
		if f.field(":method") == http.MethodPost {
			p.book.Lock()
			p.book.posts[f.field(":path")]++
			p.book.Unlock()
		}
		if p.oneIn(25) {
			p.later(func() { p.conn.Abort(nil) })
		}
	}
}

// heardAll checks a message that claims to be whole.
func (p *ficklePeer) heardAll(id uint32, s *fickleStream) {
	if p.book != nil {
		assert.True(p.t, s.method == "GET" || s.in.String() == signed(s.target), "the body of %s", s.target)
		p.later(func() {
			if p.streams[id] != nil {
				p.begin(id, s, true, ":status: 200")
			}
		})
		return
	}
	if s.status == "200" {
		p.served++
		assert.True(p.t, s.in.String() == signed(s.target), "the reply to %s: %.80q", s.target, s.in.String())
	} else {
		assert.Contains(p.t, []string{"Bad Gateway\n", "Gateway Timeout\n", "Service Unavailable\n"}, s.in.String())
	}
	p.reset(id, cancelCode) // Its upload may be incomplete.
}

func (p *ficklePeer) OnEOF(c *reactor.Conn, _ []byte) { _ = c.Close() }

func (p *ficklePeer) OnClose(*reactor.Conn, error) {
	clear(p.streams)
	if p.done != nil {
		p.done(p.served)
	}
}

// Whatever breaks, in either protocol on either side, a message that looks whole is the right one, no POST is acted
// on twice, nobody is left waiting, and nothing is left over.
func TestProxyUnderRandomFailuresInBothProtocols(t *testing.T) {
	var served [2]int // for HTTP/1 clients, and for HTTP/2 ones
	for seed := range uint64(soakSeeds) {
		synctest.Test(t, func(t *testing.T) {
			reactortest.Inject(t, reactortest.Faults{Seed: seed, SplitReads: 0.2, ShortWrites: 0.2, Resets: 0.0003})
			s, peers, book := newRig(t), reactortest.New(t), &ledger{posts: map[string]int{}}
			var urls []string
			for i := range 1 + seed%3 {
				urls = append(urls, book.listen(t, peers, (seed/3+i)%3 > 0, rand.New(rand.NewPCG(seed, i))))
			}
			peers.Hold()
			go peers.Run(t.Context()) //nolint:errcheck // It ends with the test.
			cfg := &ProxyConfig{ClientConfig: ClientConfig{MaxConns: 3, MaxWaiting: 20, Timeout: time.Duration(1+seed%4) * time.Second}}
			s.serve(mustProxy(s, cfg, urls...), &Config{StreamBody: func(*Request) bool { return seed%5 > 0 }})

			const visitors = 10
			results := [2]chan int{make(chan int, visitors), make(chan int, visitors)}
			for i := range visitors {
				random := rand.New(rand.NewPCG(^seed, uint64(i)))
				time.Sleep(time.Duration(1+random.IntN(20_000)) * time.Microsecond)
				if i%2 == 0 {
					go func() { results[0] <- visitUnreliably(t, s.addr, strconv.Itoa(i), random) }()
					continue
				}
				p := &ficklePeer{t: t, random: random, done: func(n int) { results[1] <- n }}
				for j := range 1 + random.IntN(5) {
					p.targets = append(p.targets, fmt.Sprintf("/%d/%d/%d", i, j, []int{0, 10, 3000, 150_000}[random.IntN(4)]))
				}
				require.NoError(t, peers.Post(func() { peers.Dial("tcp", s.addr, p, nil) }))
			}
			pass(5 * time.Minute)
			for protocol, done := range results {
				require.Len(t, done, visitors/2, "a client was left waiting")
				for range visitors / 2 {
					served[protocol] += <-done
				}
			}
			stats := s.loop.Stats()
			assert.Equal(t, [3]int64{}, [3]int64{int64(stats.Conns), int64(stats.Timers), stats.Held}, "connections, timers and bytes")
			book.Lock()
			defer book.Unlock()
			for target, n := range book.posts {
				assert.Equal(t, 1, n, target)
			}
		})
	}
	assert.Greater(t, min(served[0], served[1]), 3*soakSeeds)
}

const soakSeeds = 18

// listen starts an unreliable upstream, and returns its URL.
func (l *ledger) listen(t *testing.T, loop *reactor.Loop, inHTTP2 bool, random *rand.Rand) string {
	fork := func() *rand.Rand { return rand.New(rand.NewPCG(random.Uint64(), 0)) }
	if inHTTP2 {
		ln, err := loop.Listen("tcp", "127.0.0.1:0", func() reactor.Handler { return &ficklePeer{t: t, book: l, random: fork()} }, nil)
		require.NoError(t, err)
		return "h2c://" + ln.Addr().String()
	}
	ln, err := reactortest.Listen(t, "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	go func() {
		for c, err := ln.Accept(); err == nil; c, err = ln.Accept() {
			go l.serveUnreliably(t, c, fork())
		}
	}()
	return "http://" + ln.Addr().String()
}
