package stream_test

import (
	"bytes"
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/h1"
	"github.com/evloop/evloop/reactor/http1/internal/h2"
	"github.com/evloop/evloop/reactor/http1/internal/message"
	"github.com/evloop/evloop/reactor/http1/internal/stream"
	"github.com/evloop/evloop/reactor/reactortest"
)

// A wire is one implementation of the seam, in both roles.
type wire struct {
	name   string
	proto  message.Proto
	shared bool // a connection carries several streams at once
	serve  func(*stream.Server) func() reactor.Handler
	link   func(*reactor.Conn, *stream.Client, stream.Pool) stream.Link
}

var wires = []wire{
	{"HTTP1", message.HTTP11, false, func(cfg *stream.Server) func() reactor.Handler {
		server := h1.NewServer(cfg)
		return func() reactor.Handler { return new(server.NewConn()) }
	}, h1.NewLink},
	{"HTTP2", message.HTTP2, true, func(cfg *stream.Server) func() reactor.Handler {
		return h2.NewServer(cfg).NewHandler
	}, func(c *reactor.Conn, cfg *stream.Client, pool stream.Pool) stream.Link {
		return h2.NewClient(cfg).NewLink(c, pool)
	}},
}

// The limits of every pair.
const (
	maxTarget    = 100
	maxInFlight  = 2
	writeTimeout = 30 * time.Second
	replyTimeout = time.Hour
	idleTimeout  = 2 * time.Hour
)

// A pair is a link, and the server of the same wire at its other end. It is also the link's pool.
// Its fields may be read between the calls of do.
type pair struct {
	reactor.BaseHandler
	wire
	t       *testing.T
	loop    *reactor.Loop
	link    stream.Link
	accepts []*end   // the server's ends, in order
	news    []string // what the pool has been told, and when the link's streams closed
	calling bool     // the test is calling methods of streams or links
}

// onEachWire runs test on a new pair of each wire.
func onEachWire(t *testing.T, test func(t *testing.T, p *pair)) {
	for _, w := range wires {
		t.Run(w.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := &pair{wire: w, t: t, loop: reactortest.New(t)}
				p.connect()
				p.loop.Hold()
				go func() { _ = p.loop.Run(context.Background()) }() // The test's end closes the loop.
				synctest.Wait()
				p.news = nil
				test(t, p)
			})
		})
	}
}

func (p *pair) connect() {
	server := &stream.Server{
		Loop: p.loop, Timed: true, MaxTarget: maxTarget, MaxHeader: 4 << 10, MaxInFlight: maxInFlight,
		HeaderTimeout: time.Minute, BodyTimeout: time.Minute, WriteTimeout: writeTimeout, IdleTimeout: stream.Never,
		Accept: func(s stream.Served) stream.Exchange {
			p.accepts = append(p.accepts, &end{pair: p, Stream: s, served: s})
			return p.accepts[len(p.accepts)-1]
		},
	}
	ln, err := p.loop.Listen("tcp", "127.0.0.1:0", p.serve(server), nil)
	require.NoError(p.t, err)
	p.loop.Dial("tcp", ln.Addr().String(), p, nil)
}

func (p *pair) OnOpen(c *reactor.Conn) {
	p.link = p.wire.link(c, &stream.Client{MaxHeader: 4 << 10, Timeout: replyTimeout, IdleTimeout: idleTimeout}, p)
	assert.Empty(p.t, p.news, "the pool was told something before it had the link")
	assert.Equal(p.t, 1, p.link.Room(), "a new link has room for one stream")
	assert.Same(p.t, c, p.link.Conn())
}

func (p *pair) OnRoom(_ stream.Link, idle bool) {
	p.news = append(p.news, fmt.Sprint("room, idle ", idle))
}
func (p *pair) OnGone(stream.Link) { p.news = append(p.news, "gone") }

// do runs fn on the loop, and waits for all that follows from it.
func (p *pair) do(fn func()) {
	require.NoError(p.t, p.loop.Post(func() {
		p.calling = true
		fn()
		p.calling = false
	}))
	synctest.Wait()
}

func (p *pair) room() (room int) {
	p.do(func() { room = p.link.Room() })
	return room
}

func (p *pair) held() int64 { return p.loop.Stats().Held }

// pass lets virtual time go by.
func (p *pair) pass(d time.Duration) {
	p.do(func() {}) // What the test has read so far comes before what the loop's timers will write.
	time.Sleep(d)
	synctest.Wait()
}

func request(method string, length int64) *message.Head {
	return &message.Head{Method: []byte(method), Target: []byte("/a%20b?c"), Host: []byte("test"), Length: length, HasLength: length > 0}
}

func reply(status int, length int64) *message.Head {
	return &message.Head{Status: status, Length: length, HasLength: length >= 0}
}

// open sends a head, and returns both ends of its stream.
func (p *pair) open(h *message.Head) (client, server *end) {
	client, before := &end{pair: p}, len(p.accepts)
	p.do(func() {
		client.Stream = p.link.Open(client)
		assert.True(p.t, client.Ready(), "a link's new stream is Ready")
		client.SendHead(h, nil, h.Length == 0)
	})
	require.Len(p.t, p.accepts, before+1)
	return client, p.accepts[before]
}

// inEachRole runs test on a stream whose sender has sent a head of unknown length: first a client, and then a server.
func inEachRole(t *testing.T, test func(t *testing.T, sender, receiver *end)) {
	t.Run("request", func(t *testing.T) {
		onEachWire(t, func(t *testing.T, p *pair) {
			client, server := p.open(request("POST", message.UnknownLength))
			server.take()
			test(t, client, server)
		})
	})
	t.Run("reply", func(t *testing.T) {
		onEachWire(t, func(t *testing.T, p *pair) {
			client, server := p.open(request("GET", 0))
			p.do(func() { server.SendHead(reply(200, message.UnknownLength), nil, false) })
			client.take()
			server.take()
			test(t, server, client)
		})
	})
}

// An end is one end of a stream, and its receiver. It records what it is told, and checks what holds for every stream.
type end struct {
	*pair
	stream.Stream
	served stream.Served // nil for a client

	events   []string // without OnReady, and with a run of OnBody as one
	head     message.Head
	body     []byte
	trailers string
	readies  int
	dropped  int64 // what Unsent returned in OnClose
	err      error

	unsent   []byte // what sendAll has yet to send
	complete bool
	paused   bool
	over     bool // it has closed, or has been reset
}

// take returns the events since it was last called.
func (e *end) take() string {
	events := strings.Join(e.events, ", ")
	e.events = nil
	return events
}

func (e *end) note(event string) {
	assert.False(e.t, e.over, "%s came after the end", event)
	assert.False(e.t, e.calling, "%s came inside a method", event)
	if event != "body" || len(e.events) == 0 || e.events[len(e.events)-1] != event {
		e.events = append(e.events, event)
	}
}

func (e *end) keepHead(h *message.Head) {
	e.head = *h
	e.head.MoveTo(make([]byte, 0, h.Size()))
}

func (e *end) OnHead(h *message.Head, end bool) {
	e.note(fmt.Sprint("head ", string(h.Method), strings.TrimPrefix(strconv.Itoa(h.Status), "0"), " ", end))
	e.keepHead(h)
	e.complete = end
}

func (e *end) receive(event string, piece []byte) {
	e.note(event)
	assert.False(e.t, e.paused, "%s came while reading was off", event)
	assert.False(e.t, e.complete, "%s came after the message's end", event)
	e.body = append(e.body, piece...)
}

func (e *end) OnBody(piece []byte) {
	if len(piece) > 0 {
		e.receive("body", piece)
	}
}

func (e *end) OnEnd(piece []byte, trailers message.Fields) {
	e.receive("end", piece)
	e.complete = true
	for name, value := range trailers.All() {
		e.trailers += strings.ToLower(name) + "=" + value
	}
}

func (e *end) OnCaughtUp() {
	assert.False(e.t, e.complete, "OnCaughtUp came for a complete message")
	e.note("caught up")
}

func (e *end) OnRefuse(h *message.Head, why *message.Refusal) {
	e.note(fmt.Sprint("refuse ", why.Status, " ", h != nil))
	if h != nil {
		e.keepHead(h)
	}
}

func (e *end) OnBroken()   { e.note("broken") }
func (e *end) OnShutdown() { e.note("shutdown") }

func (e *end) OnReady() {
	assert.False(e.t, e.over, "OnReady came after the end")
	e.readies++
	if e.unsent != nil {
		e.sendAll(e.unsent)
	}
}

func (e *end) OnClose(err error) {
	assert.False(e.t, e.over, "OnClose came after the end")
	if e.served == nil {
		assert.False(e.t, e.calling, "a link's OnClose came inside a method")
		e.news = append(e.news, "close")
	} else {
		e.dropped = e.served.Unsent()
	}
	e.events, e.over, e.err = append(e.events, "close"), true, err
}

func (e *end) setReading(on bool) {
	e.do(func() {
		e.paused = !on
		e.SetReading(on)
	})
}

func (e *end) reset() {
	e.do(func() {
		e.Reset(context.Canceled)
		e.over = true
	})
}

// sendAll completes the message with body, as fast as the stream allows.
func (e *end) sendAll(body []byte) {
	for e.unsent = body; e.unsent != nil && !e.Full(); {
		piece := e.unsent[:min(len(e.unsent), 20_000)]
		n, err := e.Send(piece, len(piece) == len(e.unsent))
		if e.unsent = e.unsent[n:]; len(e.unsent) == 0 || err != nil {
			e.unsent = nil
		}
		if n < len(piece) {
			return
		}
	}
}

// large is more than any wire takes before its receiver reads.
func large() []byte { return bytes.Repeat([]byte("0123456789abcdefg"), 100_000) }
