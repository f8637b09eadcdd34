package stream_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/message"
	"github.com/evloop/evloop/reactor/http1/internal/stream"
)

// These tests are the seam's contract. Each runs on every wire. Besides what they assert, every receiver checks that
// OnClose comes once and last, that nothing which may run user code comes inside a method, and that no body comes
// while reading is off.

func field(h *message.Head, name string) string {
	value, _, _ := h.Fields.Find(name)
	return string(value)
}

func TestSmallMessageIsOneCall(t *testing.T) {
	onEachWire(t, func(t *testing.T, p *pair) {
		h := request("GET", 0)
		h.Fields = message.Fields("Note: asked\r\n")
		client, server := p.open(h)
		assert.Equal(t, "head GET true", server.take())
		got := &server.head
		assert.Equal(t, []string{"/a%20b?c", "/a%20b", "c", "test", "test", "asked"}, []string{
			string(got.Target), string(got.EscapedPath()), string(got.Query()), string(got.Authority()), field(got, "Host"), field(got, "Note"),
		})
		assert.True(t, got.Escaped)
		assert.Equal(t, p.proto, got.Proto)
		assert.Zero(t, got.Length)

		p.do(func() {
			h := reply(201, 5)
			h.Defaults, h.Fields = message.Fields("Note: default\r\n"), message.Fields("Note: own\r\n")
			assert.True(t, server.Ready())
			assert.False(t, server.Full())
			assert.Equal(t, 5, server.SendHead(h, []byte("hello"), true))
		})
		assert.Equal(t, "close", server.take())
		assert.Equal(t, "head 201 false, end, close", client.take())
		assert.Equal(t, "hello", string(client.body))
		assert.Equal(t, "default", field(&client.head, "Note"), "Defaults go before Fields")
		assert.True(t, client.head.HasLength && client.head.Length == 5)
		assert.NoError(t, errors.Join(client.err, server.err))
	})
}

func TestReplyToHeadHasALengthAndNoBody(t *testing.T) {
	onEachWire(t, func(t *testing.T, p *pair) {
		client, server := p.open(request("HEAD", 0))
		p.do(func() { server.SendHead(reply(200, 1234), nil, true) })
		assert.Equal(t, "head 200 true, close", client.take())
		assert.EqualValues(t, 1234, client.head.Length)
	})
}

func TestInterimHeadsComeBeforeTheFinalOne(t *testing.T) {
	onEachWire(t, func(t *testing.T, p *pair) {
		h := request("PUT", 3)
		h.Expects = true
		client, server := p.open(h)
		assert.True(t, server.head.Expects)
		p.do(func() {
			server.SendHead(&message.Head{Status: 103}, nil, false)
			server.SendHead(&message.Head{Status: 100}, nil, false)
		})
		p.do(func() { _, _ = client.Send([]byte("abc"), true) })
		p.do(func() { server.SendHead(&message.Head{Status: 204}, nil, true) })
		assert.Equal(t, "head 103 false, head 100 false, head 204 true, close", client.take())
		assert.Equal(t, "head PUT false, caught up, end, close", server.take())
	})
}

func TestBodyComesInOrderAndEachBurstIsFollowedByCaughtUp(t *testing.T) {
	inEachRole(t, func(t *testing.T, sender, receiver *end) {
		assert.EqualValues(t, message.UnknownLength, receiver.head.Length)
		sender.do(func() {
			for _, piece := range []string{"one", "", "two"} {
				n, err := sender.Send([]byte(piece), false)
				assert.True(t, n == len(piece) && err == nil)
			}
			n, err := sender.SendString("three", false)
			assert.True(t, n == 5 && err == nil)
		})
		assert.Equal(t, "body, caught up", receiver.take())
		assert.Equal(t, "onetwothree", string(receiver.body))
		sender.do(func() { _, _ = sender.Send(nil, true) })
		assert.True(t, receiver.complete)
		assert.Empty(t, receiver.trailers)
	})
}

func TestTrailersCompleteAMessage(t *testing.T) {
	inEachRole(t, func(t *testing.T, sender, receiver *end) {
		sender.do(func() {
			_, _ = sender.SendString("body", false)
			sender.SendTrailers(message.Fields("Sum: 4\r\n"))
		})
		assert.Equal(t, "body sum=4", string(receiver.body)+" "+receiver.trailers)
		assert.True(t, receiver.complete)
	})
}

func TestHeadCanAskForRoomForTrailersBesideItsLength(t *testing.T) {
	onEachWire(t, func(t *testing.T, p *pair) {
		client, server := p.open(request("GET", 0))
		p.do(func() {
			h := reply(200, 4)
			h.Trailers = true
			server.SendHead(h, []byte("body"), false)
			server.SendTrailers(message.Fields("Sum: 4\r\n"))
		})
		assert.Equal(t, "body sum=4", string(client.body)+" "+client.trailers)
	})
}

func TestReceiverThatDoesNotReadHoldsItsSenderBack(t *testing.T) {
	inEachRole(t, func(t *testing.T, sender, receiver *end) {
		body := large()
		receiver.setReading(false)
		sender.do(func() { sender.sendAll(body) })
		assert.Greater(t, len(sender.unsent), len(body)/2, "the wire took body that it had no room for")
		assert.Empty(t, receiver.body)
		sender.do(func() { assert.True(t, sender.Full()) })

		readies := sender.readies
		receiver.setReading(true)
		assert.Greater(t, sender.readies, readies)
		assert.True(t, receiver.complete && bytes.Equal(body, receiver.body))
	})
}

func TestEndWaitsForSetReadingToo(t *testing.T) {
	inEachRole(t, func(t *testing.T, sender, receiver *end) {
		receiver.setReading(false)
		sender.do(func() { sender.SendTrailers(nil) })
		assert.False(t, receiver.complete || receiver.over)
		receiver.setReading(true)
		assert.True(t, receiver.complete)
	})
}

func TestPeerCanTellThatAStreamWasReset(t *testing.T) {
	inEachRole(t, func(t *testing.T, sender, receiver *end) {
		sender.do(func() { _, _ = sender.SendString("some", false) })
		sender.reset()
		assert.Equal(t, "some", string(receiver.body))
		assert.False(t, receiver.complete)
		assert.True(t, receiver.over)
		if receiver.served != nil {
			assert.ErrorIs(t, receiver.err, stream.ErrClientGone)
		} else {
			assert.ErrorIs(t, receiver.err, stream.ErrCutShort)
			assert.ErrorIs(t, receiver.err, io.ErrUnexpectedEOF)
		}
		assert.Empty(t, sender.take(), "whoever resets a stream is told nothing more")
	})
}

func TestResetBeforeAnyReplyIsNoReply(t *testing.T) {
	onEachWire(t, func(t *testing.T, p *pair) {
		client, server := p.open(request("GET", 0))
		server.reset()
		assert.ErrorIs(t, client.err, stream.ErrNoReply)
	})
}

func TestWhatHadArrivedIsDeliveredBeforeALinksError(t *testing.T) {
	onEachWire(t, func(t *testing.T, p *pair) {
		client, server := p.open(request("GET", 0))
		client.setReading(false)
		p.do(func() { server.SendHead(reply(200, 10), []byte("some"), false) })
		server.reset()
		assert.False(t, client.over)
		client.setReading(true)
		assert.Equal(t, "some", string(client.body))
		assert.ErrorIs(t, client.err, stream.ErrCutShort)
	})
}

// useUp calls every method of a stream that is over, but for Release.
func (e *end) useUp() {
	e.do(func() {
		e.Ready()
		e.Full()
		if e.served != nil {
			e.SendHead(reply(200, 4), []byte("late"), true)
			e.served.Reserve()
			e.served.AllowStall(time.Hour)
			e.served.Abort(net.ErrClosed)
		} else {
			e.SendHead(request("POST", 4), []byte("late"), true)
		}
		_, _ = e.Send([]byte("late"), true)
		_, _ = e.SendString("late", true)
		e.SendTrailers(nil)
		e.SetReading(false)
		e.Reset(net.ErrClosed)
	})
}

func TestStreamThatIsOverDoesNothing(t *testing.T) {
	onEachWire(t, func(t *testing.T, p *pair) {
		client, server := p.open(request("GET", 0))
		p.do(func() { server.SendHead(reply(200, 0), nil, true) })
		client.useUp()
		server.useUp()
		require.Len(t, p.accepts, 1)
		p.do(client.Release)

		// That holds also while the connection carries the next stream.
		nextClient, nextServer := p.open(request("GET", 0))
		server.useUp()
		p.do(server.Release)
		p.do(func() { nextServer.SendHead(reply(200, 4), []byte("next"), true) })
		assert.Equal(t, "head 200 false, end, close", nextClient.take())
		assert.Equal(t, "next", string(nextClient.body))
	})
}

func TestEarlyReplyClosesBothEndsAndTheWireDisposesOfTheRequest(t *testing.T) {
	onEachWire(t, func(t *testing.T, p *pair) {
		client, server := p.open(request("POST", int64(len(large()))))
		server.setReading(false)
		p.do(func() { client.sendAll(large()) })
		p.do(func() { server.SendHead(reply(413, 2), []byte("no"), true) })
		assert.True(t, client.over && server.over)
		assert.NoError(t, errors.Join(client.err, server.err))
		assert.Equal(t, "no", string(client.body))
		p.do(client.Release)
		p.do(server.Release)
		p.pass(time.Minute)
		assert.Zero(t, p.held())
	})
}

func TestHoldGoesOnTheAccountUntilRelease(t *testing.T) {
	inEachRole(t, func(t *testing.T, sender, _ *end) {
		const slack = 1 << 10 // A wire may add the stream's own size.
		before := sender.held()
		sender.do(func() { assert.Equal(t, 300, sender.Hold(50_000, 300)) })
		assert.InDelta(t, before+50_000, sender.held(), slack)
		sender.do(func() { assert.Equal(t, 200, sender.Hold(20_000, 200)) })
		assert.InDelta(t, before+20_000, sender.held(), slack)
		sender.reset()
		sender.do(sender.Release)
		assert.Zero(t, sender.held())
	})
}

func TestServedStreamDescribesItsRequest(t *testing.T) {
	onEachWire(t, func(t *testing.T, p *pair) {
		p.pass(time.Second)
		began := time.Now()
		client, server := p.open(request("POST", 10))
		p.pass(time.Second)
		p.do(func() { _, _ = client.SendString("1234", false) })
		p.do(func() {
			s := server.served
			assert.WithinDuration(t, began, s.Began(), 0)
			assert.EqualValues(t, 6, s.Announced())
			assert.Equal(t, &stream.Peer{Addr: netip.MustParseAddr("127.0.0.1")}, s.Peer())
			assert.Same(t, s.Peer(), s.Peer())
			assert.Equal(t, p.link.Conn().LocalAddr().String(), s.Conn().RemoteAddr().String())
		})
	})
}

func TestRequestPastALimitIsRefusedAndCanBeAnswered(t *testing.T) {
	onEachWire(t, func(t *testing.T, p *pair) {
		h := request("GET", 0)
		h.Target = []byte("/" + strings.Repeat("a", maxTarget))
		client, server := p.open(h)
		assert.Equal(t, "refuse 414 true", server.take())
		p.do(func() { server.SendHead(reply(414, 0), nil, true) })
		assert.Equal(t, "head 414 true, close", client.take())
		assert.Equal(t, "close", server.take())
	})
}

func TestClientThatTakesNothingIsCutOffUnlessItMayStall(t *testing.T) {
	for _, stall := range []time.Duration{0, 10 * writeTimeout} {
		onEachWire(t, func(t *testing.T, p *pair) {
			client, server := p.open(request("GET", 0))
			client.setReading(false)
			p.do(func() {
				server.served.AllowStall(stall)
				server.SendHead(reply(200, message.UnknownLength), nil, false)
				server.sendAll(large())
			})
			limit := max(stall, writeTimeout)
			p.pass(limit - time.Second)
			assert.False(t, server.over)
			p.pass(limit / 2)
			assert.ErrorIs(t, server.err, stream.ErrClientGone)
			assert.ErrorIs(t, server.err, reactor.ErrWriteTimeout)
		})
	}
}

func TestAbortClosesAServedStreamWithItsCause(t *testing.T) {
	onEachWire(t, func(t *testing.T, p *pair) {
		client, server := p.open(request("GET", 0))
		p.do(func() { server.SendHead(reply(200, message.UnknownLength), nil, false) })
		p.do(func() { server.served.Abort(reactor.ErrQueueFull) })
		assert.ErrorIs(t, server.err, stream.ErrClientGone)
		assert.ErrorIs(t, server.err, reactor.ErrQueueFull)
		assert.ErrorIs(t, client.err, stream.ErrCutShort)
	})
}

func TestShutdownIsToldAndLetsTheStreamFinish(t *testing.T) {
	onEachWire(t, func(t *testing.T, p *pair) {
		client, server := p.open(request("GET", 0))
		p.loop.Shutdown(time.Minute)
		p.pass(10 * time.Second)
		assert.Equal(t, "head GET true, shutdown", server.take())
		p.do(func() { server.SendHead(reply(200, 0), nil, true) })
		assert.Equal(t, "head 200 true, close", client.take())
		assert.NoError(t, errors.Join(client.err, server.err))
	})
}

func TestStreamTakesUpRoomUntilItIsReleased(t *testing.T) {
	onEachWire(t, func(t *testing.T, p *pair) {
		room := p.room()
		assert.Equal(t, map[bool]int{false: 1, true: maxInFlight}[p.shared], room)
		client, server := p.open(request("GET", 0))
		p.do(func() { server.SendHead(reply(200, 0), nil, true) })
		assert.Equal(t, room-1, p.room())
		p.do(client.Release)
		assert.Equal(t, room, p.room())
		assert.Equal(t, []string{"close", "room, idle true"}, p.news)
	})
}

func TestRetiredLinkFinishesItsStreamAndThenCloses(t *testing.T) {
	onEachWire(t, func(t *testing.T, p *pair) {
		client, server := p.open(request("GET", 0))
		p.do(p.link.Retire)
		p.do(p.link.Retire)
		assert.Zero(t, p.room())
		p.do(func() { server.SendHead(reply(200, 0), nil, true) })
		assert.NoError(t, client.err)
		p.do(client.Release)
		assert.Equal(t, []string{"gone", "close"}, p.news)
		assert.Zero(t, p.loop.Stats().Conns)
	})
}

func TestLinkThatIsLostIsGoneBeforeItsStreamCloses(t *testing.T) {
	onEachWire(t, func(t *testing.T, p *pair) {
		client, server := p.open(request("GET", 0))
		p.do(func() { server.served.Conn().Abort(nil) })
		assert.Equal(t, []string{"gone", "close"}, p.news)
		assert.ErrorIs(t, client.err, stream.ErrNoReply)
		assert.ErrorIs(t, server.err, stream.ErrClientGone)
		assert.False(t, stream.EndedByUs(client.err))
	})
}

func TestErrorThatSaysNothingOfTheServerIsPassedOn(t *testing.T) {
	onEachWire(t, func(t *testing.T, p *pair) {
		client, _ := p.open(request("GET", 0))
		p.do(func() { p.link.Conn().Abort(reactor.ErrQueueFull) })
		assert.True(t, stream.EndedByUs(client.err))
	})
}

func TestSilentServerTimesOutButNotWhileItWaitsForUs(t *testing.T) {
	onEachWire(t, func(t *testing.T, p *pair) {
		client, _ := p.open(request("POST", 4))
		p.pass(3 * replyTimeout)
		assert.False(t, client.over)
		p.do(func() { _, _ = client.SendString("body", true) })
		p.pass(replyTimeout - time.Second)
		assert.False(t, client.over)
		p.pass(replyTimeout / 2)
		for _, kind := range []error{stream.ErrSilent, os.ErrDeadlineExceeded, context.DeadlineExceeded} {
			assert.ErrorIs(t, client.err, kind)
		}
		assert.True(t, os.IsTimeout(client.err))
	})
}

func TestIdleLinkCloses(t *testing.T) {
	onEachWire(t, func(t *testing.T, p *pair) {
		client, server := p.open(request("GET", 0))
		p.do(func() { server.SendHead(reply(200, 0), nil, true) })
		p.do(client.Release)
		p.pass(idleTimeout - time.Second)
		assert.NotContains(t, p.news, "gone")
		p.pass(idleTimeout / 2)
		assert.Contains(t, p.news, "gone")
		assert.Zero(t, p.loop.Stats().Conns)
	})
}

func TestOnlyAWireThatDoesNotShareCanGiveUpItsConnection(t *testing.T) {
	onEachWire(t, func(t *testing.T, p *pair) {
		client, server := p.open(request("GET", 0))
		sole, isSole := server.Stream.(stream.Sole)
		_, switches := client.Stream.(stream.Switcher)
		require.Equal(t, []bool{!p.shared, !p.shared}, []bool{isSole, switches})
		if !isSole {
			return
		}
		p.do(func() {
			server.SendHead(reply(200, 6), []byte("one"), false)
			sole.Detach(func(c *reactor.Conn, sentAhead string) {
				assert.False(t, server.over, "OnClose follows")
				_, _ = c.WriteString(sentAhead + "two")
			})
		})
		assert.True(t, server.over)
		assert.Equal(t, "onetwo", string(client.body))
	})
}

func TestUnsentIsWhatTheConnectionDroppedOfAReply(t *testing.T) {
	onEachWire(t, func(t *testing.T, p *pair) {
		client, server := p.open(request("GET", 0))
		p.do(func() { server.SendHead(reply(200, 10_004), []byte("sent"), false) })
		p.do(func() {
			_, _ = server.Send(make([]byte, 1000), false)
			server.served.Conn().Abort(nil)
		})
		assert.Equal(t, "sent", string(client.body))
		assert.InDelta(t, 1000, server.dropped, 4, "a wire may take framing for body")
	})
}

func TestPausedBodyOfAClientThatHasGoneIsDeliveredOrDroppedAtOnce(t *testing.T) {
	onEachWire(t, func(t *testing.T, p *pair) {
		client, server := p.open(request("POST", 4))
		server.setReading(false)
		server.take()
		p.do(func() { _, _ = client.SendString("body", true) })
		p.do(func() { p.link.Conn().Abort(nil) })
		if !p.shared {
			assert.Contains(t, server.take(), "broken")
			assert.Empty(t, server.body, "the stream is still paused")
			server.setReading(true)
			assert.Equal(t, "body", string(server.body))
			assert.True(t, server.complete)
		}
		assert.True(t, server.over)
		assert.ErrorIs(t, server.err, stream.ErrClientGone)
		assert.NotContains(t, server.take(), "broken")
	})
}

func TestSoleStreamSendsAFileInItsPlaceInTheBody(t *testing.T) {
	name := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(name, []byte("0123456789"), 0o600))
	file, err := os.Open(name)
	require.NoError(t, err)
	defer file.Close()
	for _, length := range []int64{6, message.UnknownLength} {
		onEachWire(t, func(t *testing.T, p *pair) {
			client, server := p.open(request("GET", 0))
			sole, isSole := server.Stream.(stream.Sole)
			if !isSole {
				return
			}
			var outcomes []error
			done := func(err error) { outcomes = append(outcomes, err) }
			p.do(func() {
				server.SendHead(reply(200, length), []byte("<"), false)
				assert.NoError(t, sole.SendFile(file, 2, 4, done))
				_, _ = server.SendString(">", true)
				assert.Empty(t, outcomes, "done ran inside a method")
			})
			p.do(func() { assert.Error(t, sole.SendFile(file, 0, 1, done), "the stream is over") })
			assert.Equal(t, "<2345>", string(client.body))
			assert.True(t, client.complete)
			assert.Equal(t, []error{nil}, outcomes)
		})
	}
}

func TestOnlyAStreamThatNoExchangeHeardOfIsUnprocessed(t *testing.T) {
	onEachWire(t, func(t *testing.T, p *pair) {
		// The server counts a stream that was reset until it is released there, and the link has room again before that.
		for i := 0; p.shared && i < maxInFlight; i++ {
			client, _ := p.open(request("GET", 0))
			client.reset()
			p.do(client.Release)
		}
		client, accepted := &end{pair: p}, len(p.accepts)
		p.do(func() {
			client.Stream = p.link.Open(client)
			client.SendHead(request("POST", 0), nil, true)
		})
		heardOf := len(p.accepts) > accepted
		require.Equal(t, !p.shared, heardOf)
		if heardOf {
			p.accepts[accepted].reset()
		}
		assert.True(t, client.over)
		assert.Equal(t, !heardOf, errors.Is(client.err, stream.ErrUnprocessed))
	})
}
