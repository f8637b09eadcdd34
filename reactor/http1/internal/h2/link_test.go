package h2_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/h2"
	"github.com/evloop/evloop/reactor/http1/internal/message"
	"github.com/evloop/evloop/reactor/http1/internal/stream"
	"github.com/evloop/evloop/reactor/reactortest"
)

// A caller has one link, and is its pool.
type caller struct {
	*world
	reactor.BaseHandler
	link  stream.Link
	rooms int
	gone  int
}

func (c *caller) OnOpen(conn *reactor.Conn) {
	c.link = h2.NewClient(&stream.Client{MaxHeader: 1000, Timeout: 30 * time.Second, IdleTimeout: time.Hour}).NewLink(conn, c)
}

func (c *caller) OnRoom(stream.Link, bool) { c.rooms++ }
func (c *caller) OnGone(stream.Link)       { c.gone++ }

func (c *caller) room() (n int) {
	c.onLoop(func() { n = c.link.Room() })
	return n
}

// linked runs test with a link to a peer that has sent nothing yet.
func linked(t *testing.T, test func(t *testing.T, c *caller, p *peer)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		ln, err := reactortest.Listen(t, "tcp", "127.0.0.1:0")
		require.NoError(t, err)
		c := &caller{world: newWorld(t)}
		c.loop.Hold()
		c.loop.Dial("tcp", ln.Addr().String(), c, nil)
		c.start()
		conn, err := ln.Accept()
		require.NoError(t, err)
		preface := make([]byte, len(h2.Preface))
		_, err = io.ReadFull(conn, preface)
		require.NoError(t, err)
		require.Equal(t, h2.Preface, string(preface))
		test(t, c, newPeer(t, conn).expect())
	})
}

func settled(t *testing.T, test func(t *testing.T, c *caller, p *peer)) {
	t.Helper()
	linked(t, func(t *testing.T, c *caller, p *peer) {
		test(t, c, p.must(p.WriteSettings()).must(p.WriteSettingsAck()).expect())
	})
}

// A call notes what its stream tells it.
type call struct {
	stream.Stream
	events []string
	body   strings.Builder
	unsent string
	err    error
}

func (c *call) OnHead(h *message.Head, end bool) {
	c.events = append(c.events, fmt.Sprint(h.Status, " ", h.Length, " ", end))
}
func (c *call) OnBody(piece []byte) { c.body.Write(piece) }
func (c *call) OnCaughtUp()         {}

func (c *call) OnEnd(piece []byte, trailers message.Fields) {
	c.body.Write(piece)
	c.events = append(c.events, strings.TrimSpace("end "+string(trailers)))
}

func (c *call) OnReady() {
	n, _ := c.SendString(c.unsent, true)
	c.unsent = c.unsent[n:]
}

func (c *call) OnClose(err error) {
	c.err, c.events = err, append(c.events, "close")
	c.Release()
}

func (c *caller) call(method, fields, body string) *call {
	x := &call{unsent: body}
	c.onLoop(func() {
		x.Stream = c.link.Open(x)
		h := &message.Head{Method: []byte(method), Target: []byte("/p"), Host: []byte("h"), Fields: message.Fields(fields), Length: int64(len(body))}
		if x.SendHead(h, nil, body == ""); body != "" {
			x.OnReady()
		}
	})
	return x
}

func (c *caller) get() *call { return c.call("GET", "", "") }

func TestLinkSendsAnExactRequestAndKeepsSecretsOutOfTheTable(t *testing.T) {
	settled(t, func(t *testing.T, c *caller, p *peer) {
		for id := uint32(1); id < 8; id += 2 {
			c.call("POST", "Connection: x\r\nTE: gzip, Trailers\r\nUser-Agent: u\r\nAuthorization: s\r\nX-Mine: s\r\n", "hi")
			p.expect(fmt.Sprintf("HEADERS %d POST", id), fmt.Sprintf("DATA %d 2 END", id))
			assert.Equal(t, []string{
				":method=POST", ":scheme=http", ":authority=h", ":path=/p", "te=trailers", "user-agent=u", "authorization=s", "x-mine=s", "content-length=2",
			}, p.lines(id))
			assert.Equal(t, []bool{false, true, true}, []bool{p.fields[id][5].Sensitive, p.fields[id][6].Sensitive, p.fields[id][7].Sensitive})
		}
	})
}

func TestLinkDeliversEachShapeOfReply(t *testing.T) {
	settled(t, func(t *testing.T, c *caller, p *peer) {
		full, head, bare, same := c.get(), c.call("HEAD", "", ""), c.get(), c.get()
		p.headers(1, false, ":status=103").headers(1, false, ":status=200", "content-length=2").data(1, false, "ok").headers(1, true, "sum=1")
		p.headers(3, false, ":status=200", "content-length=9").data(3, true, "")
		p.headers(5, true, ":status=200", "grpc-status=5").headers(7, true, ":status=304", "content-length=9").flush()
		assert.Equal(t, []string{"103 0 false", "200 2 false", "end sum: 1", "close"}, full.events)
		assert.Equal(t, []string{"200 9 false", "end", "close"}, head.events)
		assert.Equal(t, []string{"200 0 true", "close"}, bare.events)
		assert.Equal(t, []string{"304 9 true", "close"}, same.events)
		assert.NoError(t, errors.Join(full.err, head.err, bare.err, same.err))
	})
}

func TestBadReplyFailsItsStreamAlone(t *testing.T) {
	settled(t, func(t *testing.T, c *caller, p *peer) {
		for i, send := range []func(id uint32){
			func(id uint32) { p.headers(id, true, "a=b") },
			func(id uint32) { p.headers(id, false, ":status=101") },
			func(id uint32) { p.headers(id, true, ":status=100") },
			func(id uint32) { p.headers(id, true, ":status=2000") },
			func(id uint32) { p.headers(id, true, ":status=200", "a=b\r\nc: d") },
			func(id uint32) { p.headers(id, true, ":status=200", "transfer-encoding=chunked") },
			func(id uint32) { p.headers(id, true, ":status=200", "content-length=1") },
			func(id uint32) { p.headers(id, true, ":status=200", "a="+pattern(1000)) },
			func(id uint32) { p.headers(id, false, ":status=200").headers(id, true, "a="+pattern(1000)) },
			func(id uint32) { p.headers(id, false, ":status=200", "content-length=3").data(id, true, "ab") },
			func(id uint32) { p.headers(id, false, ":status=204").data(id, true, "ab") },
			func(id uint32) { p.data(id, true, "ab") },
			func(id uint32) {
				for range 101 {
					p.headers(id, false, ":status=103")
				}
			},
		} {
			x := c.get()
			send(uint32(2*i + 1))
			frames := p.take()
			assert.Contains(t, frames[len(frames)-1], "RST", "case %d", i)
			assert.ErrorIs(t, x.err, stream.ErrBadReply, "case %d", i)
		}
		assert.Zero(t, c.gone)
		x := c.get()
		p.set(http2.SettingEnablePush, 1).expectLast("GOAWAY 0 PROTOCOL_ERROR", "EOF")
		assert.ErrorIs(t, x.err, stream.ErrBadReply)
	})
}

func TestRoomFollowsTheServersLimit(t *testing.T) {
	linked(t, func(t *testing.T, c *caller, p *peer) {
		assert.Equal(t, 1, c.room())
		c.get()
		p.set(http2.SettingMaxConcurrentStreams, 0).flush()
		assert.Equal(t, []int{0, 1}, []int{c.room(), c.rooms})
		p.set(http2.SettingMaxConcurrentStreams, 3).flush()
		assert.Equal(t, []int{2, 2}, []int{c.room(), c.rooms})
		p.headers(1, true, ":status=200").flush()
		assert.Equal(t, []int{3, 3}, []int{c.room(), c.rooms})
	})
}

func TestLinkTellsWhichStreamsWereNotProcessed(t *testing.T) {
	settled(t, func(t *testing.T, c *caller, p *peer) {
		refused, cancelled, begun, kept, lost, beyond := c.get(), c.get(), c.get(), c.get(), c.get(), c.get()
		p.reset(1, http2.ErrCodeRefusedStream).reset(3, http2.ErrCodeCancel).headers(5, false, ":status=200").reset(5, http2.ErrCodeRefusedStream)
		p.must(p.WriteGoAway(9, http2.ErrCodeInternal, []byte("bye\n"))).headers(7, true, ":status=200").take()
		assert.Equal(t, []int{0, 1}, []int{c.room(), c.gone})
		p.must(p.conn.Close()).flush()
		assert.ErrorIs(t, refused.err, stream.ErrUnprocessed)
		assert.ErrorIs(t, beyond.err, stream.ErrUnprocessed)
		assert.ErrorIs(t, begun.err, stream.ErrCutShort)
		assert.Equal(t, []string{"200 0 true", "close"}, kept.events)
		assert.ErrorIs(t, lost.err, stream.ErrNoReply)
		assert.ErrorContains(t, lost.err, "bye?")
		var reset interface{ ResetCode() uint32 }
		require.ErrorAs(t, cancelled.err, &reset)
		assert.EqualValues(t, http2.ErrCodeCancel, reset.ResetCode())
		assert.Equal(t, 1, c.gone)
	})
}

func TestWhatArrivedOutlastsAResetOrAClose(t *testing.T) {
	settled(t, func(t *testing.T, c *caller, p *peer) {
		early, whole, half := c.call("POST", "", pattern(100_000)), c.get(), c.get()
		read := func(on bool) {
			c.onLoop(func() {
				early.SetReading(on)
				whole.SetReading(on)
				half.SetReading(on)
			})
		}
		read(false)
		p.headers(1, false, ":status=413").data(1, true, "a").reset(1, http2.ErrCodeNo)
		p.headers(3, false, ":status=200").data(3, true, "b").headers(5, false, ":status=200").data(5, false, "c").take()
		p.must(p.conn.Close())
		pass(time.Hour)
		c.onLoop(func() {
			n, err := early.Send([]byte("more"), false)
			assert.True(t, n == 0 && err == nil && early.Full())
		})
		assert.Equal(t, []string{"200 -1 false"}, half.events)
		read(true)
		assert.Equal(t, "abc", early.body.String()+whole.body.String()+half.body.String())
		assert.Equal(t, []string{"413 -1 false", "end", "close"}, early.events)
		assert.NoError(t, errors.Join(early.err, whole.err))
		assert.ErrorIs(t, half.err, stream.ErrCutShort)
	})
}

func TestStalledCallHoldsLittleAndNoOther(t *testing.T) {
	settled(t, func(t *testing.T, c *caller, p *peer) {
		stalled, other := c.get(), c.call("POST", "", pattern(100_000))
		c.onLoop(func() { stalled.SetReading(false) })
		p.headers(1, false, ":status=200").data(1, false, pattern(int(p.settings[http2.SettingInitialWindowSize])))
		p.headers(3, true, ":status=200").expectLast("RST 3 CANCEL")
		assert.Equal(t, []string{"200 0 true", "close"}, other.events)
		assert.Zero(t, p.granted[1])
		assert.InDelta(t, 160<<10, c.memory(), 40<<10)
		c.onLoop(func() {
			stalled.Reset(context.Canceled)
			stalled.Release()
		})
		p.expect("RST 1 CANCEL").headers(1, true, "late=1").expect()
		assert.Zero(t, c.memory())
	})
}

// keepAnswering lets time pass, answers pings, and returns how many there were.
func (p *peer) keepAnswering(d time.Duration) (pings int) {
	for range d / (5 * time.Second) {
		pass(5 * time.Second)
		for _, f := range p.take() {
			if f == "PING" {
				pings++
				p.pong().flush()
			}
		}
	}
	return pings
}

func TestSilentStreamTimesOutUnlessItIsOurTurnOrGRPC(t *testing.T) {
	settled(t, func(t *testing.T, c *caller, p *peer) {
		silent, noWindow, paused := c.get(), c.call("POST", "", pattern(100_000)), c.get()
		grpc := c.call("POST", "Content-Type: application/grpc\r\n", "")
		c.onLoop(func() { paused.SetReading(false) })
		p.keepAnswering(25 * time.Second)
		assert.Empty(t, silent.events)
		p.keepAnswering(10 * time.Second)
		assert.ErrorIs(t, silent.err, stream.ErrSilent)
		assert.ErrorIs(t, noWindow.err, stream.ErrSilent)
		assert.Equal(t, 3, p.keepAnswering(16*time.Minute), "gRPC servers allow a ping in five minutes")
		assert.Empty(t, append(paused.events, grpc.events...))
		c.onLoop(func() { paused.SetReading(true) })
		p.keepAnswering(35 * time.Second)
		assert.ErrorIs(t, paused.err, stream.ErrSilent)
	})
}

func TestDeadConnectionIsFoundByAPing(t *testing.T) {
	settled(t, func(t *testing.T, c *caller, p *peer) {
		pass(10 * time.Minute)
		x := c.call("POST", "Content-Type: application/grpc\r\n", "")
		pass(19 * time.Second)
		p.expect("HEADERS 1 POST END", "PING")
		assert.Zero(t, c.gone)
		pass(time.Second)
		assert.Equal(t, 1, c.gone)
		assert.ErrorIs(t, x.err, stream.ErrNoReply)
		assert.ErrorIs(t, x.err, os.ErrDeadlineExceeded)
	})
}

func TestLinkGoesWhenItIsIdleOrOutOfNumbers(t *testing.T) {
	settled(t, func(t *testing.T, c *caller, p *peer) {
		c.get()
		p.headers(1, true, ":status=200").take()
		pass(59 * time.Minute)
		p.expect()
		pass(time.Minute)
		p.expect("EOF")
		assert.Equal(t, 1, c.gone)
	})
	settled(t, func(t *testing.T, c *caller, p *peer) {
		c.onLoop(func() { h2.SkipTo(c.link, 1<<31-3) })
		assert.Equal(t, 1, c.room())
		x := c.get()
		assert.Equal(t, []int{0, 1}, []int{c.room(), c.gone})
		p.expect("HEADERS 2147483647 GET END").headers(1<<31-1, true, ":status=200").expect("EOF")
		assert.Equal(t, []string{"200 0 true", "close"}, x.events)
	})
}

func TestHeadPastTheServersLimitIsNotSent(t *testing.T) {
	linked(t, func(t *testing.T, c *caller, p *peer) {
		p.set(http2.SettingMaxHeaderListSize, 1000).flush()
		assert.ErrorContains(t, c.call("GET", "A: "+pattern(1000)+"\r\n", "").err, "larger than the server accepts")
		c.get()
		p.expect("HEADERS 3 GET END")
	})
}
