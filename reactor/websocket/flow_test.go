package websocket

import (
	"fmt"
	"strconv"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1"
)

func TestPausedHandlerGetsAllThatCameBeforeAReset(t *testing.T) {
	onMessage := func(c *Conn, kind Kind, msg []byte) {
		c.PauseRead()
		c.Loop().SetTimeout(10*time.Second, func() {
			_ = c.Send(kind, []byte("done"))
			c.ResumeRead()
		})
	}
	simulate(t, setup{onMessage: onMessage}, func(t *testing.T, s *rig) {
		c, h := s.open()
		for i := range 100 {
			c.send(wireFrame{text, strconv.Itoa(i)})
		}
		synctest.Wait()
		require.NoError(t, c.Reset())
		h.requireClosed(abnormal, syscall.ECONNRESET)
		assert.Len(t, h.messages, 100)
		assert.ErrorIs(t, h.broken, syscall.ECONNRESET)
	})
}

func TestSubscriberBehindAFeedIsHeard(t *testing.T) {
	feed := func(c *Conn) {
		c.Loop().SetInterval(10*time.Millisecond, func() {
			for err := error(nil); err == nil && c.Queued() < 256<<10; {
				err = c.Send(Binary, make([]byte, 8<<10))
			}
		})
	}
	for _, noAutoPause := range []bool{false, true} {
		simulate(t, setup{onOpen: feed, onMessage: keepOnly, listen: reactor.ConnConfig{NoAutoPause: noAutoPause}}, func(t *testing.T, s *rig) {
			c, h := s.open()
			var pongs []string
			for frames := 0; len(pongs) < 3; frames++ {
				require.Less(t, frames, 200)
				if frames == 10 {
					c.send(wireFrame{ping, "1"}, wireFrame{ping, "2"}, wireFrame{text, "unsubscribe"}, wireFrame{ping, "3"})
				}
				if f := c.next(); f.first == pong {
					pongs = append(pongs, f.payload)
				}
				time.Sleep(20 * time.Millisecond)
			}
			assert.Equal(t, []string{"1", "2", "3"}, pongs)
			s.onLoop(func() { assert.Equal(t, []string{"unsubscribe"}, h.messages) })
		})
	}
}

func TestKeptBytesNeverTurnIntoAnotherConnections(t *testing.T) {
	for _, frames := range []func(msg string) []wireFrame{
		func(msg string) []wireFrame { return []wireFrame{{text, msg}} },
		func(msg string) []wireFrame { return []wireFrame{{moreText, msg[:2]}, {last, msg[2:]}} },
		func(msg string) []wireFrame { return []wireFrame{squeezedFrame(text, msg)} },
	} {
		later := func(c *Conn, kind Kind, msg []byte) {
			c.Loop().SetTimeout(time.Second, func() { _ = c.Send(kind, msg) })
		}
		simulate(t, setup{Config: compressing, onMessage: later}, func(t *testing.T, s *rig) {
			alice, _ := s.open(offerDeflate)
			bob, _ := s.open(offerDeflate)
			alice.send(frames("for alice")...)
			synctest.Wait()
			bob.send(frames("bob's PIN")...)
			alice.expect(wireFrame{text, "for alice"})
			bob.expect(wireFrame{text, "bob's PIN"})
		})
	}
}

type pongKeeper struct {
	BaseHandler
	kept [][]byte
}

func (h *pongKeeper) OnPong(_ *Conn, payload []byte) { h.kept = append(h.kept, payload) }

func TestPongsPayloadMayBeKept(t *testing.T) {
	h := new(pongKeeper)
	route := func(_ *rig, w *http1.Response, r *http1.Request) { _ = Upgrade(w, r, h, nil) }
	simulate(t, setup{route: route}, func(t *testing.T, s *rig) {
		for _, payload := range []string{"alice", "bob's"} {
			c := s.dial()
			c.write(handshakeWith())
			c.expectUpgrade()
			c.send(wireFrame{pong, payload})
			synctest.Wait()
		}
		assert.Equal(t, [][]byte{[]byte("alice"), []byte("bob's")}, h.kept)
	})
}

func TestLargestHolderIsShedAndToldToTryLater(t *testing.T) {
	for name, greedy := range map[string][]byte{
		"an unfinished message": append(announce(blob, 4<<20), make([]byte, 600_000)...),
		"inflating":             stream(squeezedFrame(blob, letters(2<<20))),
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, setup{Config: compressing, options: []reactor.Option{reactor.WithMemoryLimit(1 << 20)}}, func(t *testing.T, s *rig) {
				light, _ := s.open()
				light.send(wireFrame{moreText, letters(1000)})
				synctest.Wait()
				assert.GreaterOrEqual(t, s.loop.Stats().Held, int64(1000))

				c, h := s.open(offerDeflate)
				_, _ = c.Write(greedy) // It may be cut off.
				assert.Equal(t, closeFrame(TryAgainLater, "").payload, c.next().payload[:2])
				_ = c.Close()
				h.requireClosed(abnormal, reactor.ErrMemoryLimit)

				light.send(wireFrame{last, ""})
				light.expect(wireFrame{text, letters(1000)})
				synctest.Wait()
				assert.EqualValues(t, 1, s.loop.Stats().Shed)
				assert.Zero(t, s.loop.Stats().Held)
			})
		})
	}
}

func TestHandlersOwnChargeCanShedItsConnection(t *testing.T) {
	simulate(t, setup{options: []reactor.Option{reactor.WithMemoryLimit(1 << 20)}}, func(t *testing.T, s *rig) {
		_, h := s.open()
		s.onLoop(func() { h.conn.Charge(2 << 20) })
		h.requireClosed(abnormal, reactor.ErrMemoryLimit)
	})
}

// The loop stalls after its poll, so the deadline is due before the socket has been looked at.
func TestAnswerThatCameDuringAStallIsOnTime(t *testing.T) {
	stall := func(s *rig, d time.Duration) {
		s.onLoop(func() { s.loop.SetImmediate(func() { time.Sleep(d) }) })
	}
	simulate(t, setup{}, func(t *testing.T, s *rig) {
		c, h := s.open()
		c.expect(wireFrame{ping, ""})
		stall(s, 3*period)
		c.send(wireFrame{pong, ""}, wireFrame{text, "still here"})
		c.expect(wireFrame{text, "still here"})

		s.onLoop(func() { _ = h.conn.Close(Normal, "") })
		c.expect(closeFrame(Normal, ""))
		stall(s, time.Minute)
		c.send(closeFrame(Normal, ""))
		c.expectEnd()
		h.requireClosed(Status{Code: Normal}, nil)
	})
}

func TestPingThatAStallHeldUpStillGetsTimeForItsAnswer(t *testing.T) {
	onOpen := func(c *Conn) { c.Loop().SetTimeout(period, func() { time.Sleep(3 * period) }) }
	simulate(t, setup{onOpen: onOpen}, func(t *testing.T, s *rig) {
		c, h := s.open()
		c.expect(wireFrame{ping, ""})
		time.Sleep(time.Second)
		c.send(wireFrame{pong, ""})
		c.expect(wireFrame{ping, ""})
		assert.False(t, h.isOver())
	})
}

func TestPausedPeerThatTakesNoOutputIsStillDropped(t *testing.T) {
	onOpen := func(c *Conn) {
		c.PauseRead()
		_ = c.Send(Binary, make([]byte, 1<<20))
	}
	simulate(t, setup{onOpen: onOpen}, func(t *testing.T, s *rig) {
		_, h := s.open()
		h.requireClosed(abnormal, ErrPongTimeout)
	})
}

func TestGoroutineCheckNamesTheCall(t *testing.T) {
	offLoop := func(name string, call func()) {
		recovered := make(chan string)
		go func() {
			defer func() { recovered <- fmt.Sprint(recover()) }()
			call()
		}()
		assert.Contains(t, <-recovered, "websocket."+name+" ")
	}
	route := func(s *rig, w *http1.Response, r *http1.Request) {
		offLoop("Upgrade", func() { _ = Upgrade(w, r, nil, nil) })
		s.upgrade(w, r)
	}
	simulate(t, setup{route: route, options: []reactor.Option{reactor.WithGoroutineCheck()}}, func(t *testing.T, s *rig) {
		_, h := s.open()
		c := h.conn
		for name, call := range map[string]func(){
			"Dial":              func() { Dial(t.Context(), s.loop, "ws://"+s.addr, nil, nil) },
			"Conn.Send":         func() { _ = c.Send(Text, nil) },
			"Conn.SendPrepared": func() { _ = c.SendPrepared(Prepared{}) },
			"Conn.Ping":         func() { _ = c.Ping(nil) },
			"Conn.Close":        func() { _ = c.Close(Normal, "") },
			"Conn.Charge":       func() { c.Charge(1) },
			"Conn.Abort":        func() { c.Abort(nil) },
			"Conn.Queued":       func() { c.Queued() },
			"Conn.Full":         func() { c.Full() },
			"Conn.LocalAddr":    func() { c.LocalAddr() },
			"Conn.RemoteAddr":   func() { c.RemoteAddr() },
			"Conn.PauseRead":    c.PauseRead,
			"Conn.ResumeRead":   c.ResumeRead,
			"Conn.Yield":        c.Yield,
		} {
			offLoop(name, call)
		}
	})
}
