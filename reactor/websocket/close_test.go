package websocket

import (
	"errors"
	"io"
	"net"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
)

func TestPeersCloseIsEchoedAndEndsTheInput(t *testing.T) {
	simulate(t, setup{}, func(t *testing.T, s *rig) {
		frames := map[Status]wireFrame{{Code: NoStatus}: {bye, ""}}
		for _, code := range []Code{1000, 1001, 1002, 1003, 1007, 1011, 1014, 3000, 4999} {
			frames[Status{code, letters(123)}] = closeFrame(code, letters(123))
		}
		for status, frame := range frames {
			c, h := s.open()
			c.send(wireFrame{moreText, "unfinished"}, frame, wireFrame{last, ""}, wireFrame{ping, ""}, frame)
			c.expect(frame)
			c.expectEnd()
			h.requireClosed(status, nil)
			assert.Empty(t, h.messages)
		}
	})
}

func TestPeerThatLeavesRightAfterItsCloseIsNoError(t *testing.T) {
	simulate(t, setup{}, func(t *testing.T, s *rig) {
		c, h := s.open()
		c.send(closeFrame(GoingAway, ""))
		synctest.Wait()
		require.NoError(t, c.Reset())
		h.requireClosed(Status{Code: GoingAway}, nil)
	})
}

func TestMessagesThatAClosingPeerNeverTakesAreAnError(t *testing.T) {
	simulate(t, setup{listen: reactor.ConnConfig{NoAutoPause: true}}, func(t *testing.T, s *rig) {
		c, h := s.open()
		c.send(wireFrame{blob, letters(300_000)}, closeFrame(Normal, ""))
		h.requireClosed(Status{Code: Normal}, reactor.ErrCloseTimeout)
	})
}

func TestCloseWaitsForTheAnswerAndRefusesAllElse(t *testing.T) {
	simulate(t, setup{}, func(t *testing.T, s *rig) {
		c, h := s.open()
		s.onLoop(func() {
			h.conn.PauseRead()
			assert.NoError(t, h.conn.Send(Text, []byte("last")))
			assert.NoError(t, h.conn.Close(PolicyViolation, "rude"))
			h.conn.PauseRead()
			assert.ErrorIs(t, h.conn.Close(Normal, ""), net.ErrClosed)
			assert.ErrorIs(t, h.conn.Send(Text, nil), net.ErrClosed)
			assert.ErrorIs(t, h.conn.SendPrepared(Prepared{}), net.ErrClosed)
			assert.ErrorIs(t, h.conn.Ping(nil), net.ErrClosed)
		})
		c.expect(wireFrame{text, "last"}, closeFrame(PolicyViolation, "rude"))
		c.send(wireFrame{text, "crossed"}, wireFrame{pong, "crossed"}, wireFrame{ping, "?"})
		c.expect(wireFrame{pong, "?"})

		c.send(closeFrame(Normal, "sorry"))
		c.expectEnd()
		h.requireClosed(Status{Normal, "sorry"}, nil)
		assert.Empty(t, h.messages)
		assert.Empty(t, h.pongs)
	})
}

func TestUnansweredCloseTimesOutHoweverMuchThePeerSays(t *testing.T) {
	for setting, want := range map[time.Duration]time.Duration{0: 3 * time.Second, time.Minute: time.Minute} {
		simulate(t, setup{Config: Config{CloseTimeout: setting}}, func(t *testing.T, s *rig) {
			c, h := s.open()
			began := time.Now()
			s.onLoop(func() { assert.NoError(t, h.conn.Close(Normal, "")) })
			c.expect(closeFrame(Normal, ""))
			time.Sleep(want / 2)
			c.send(wireFrame{text, "but"}, wireFrame{ping, ""})
			c.expect(wireFrame{pong, ""})

			c.expectEnd()
			assert.Equal(t, want, time.Since(began))
			h.requireClosed(abnormal, ErrCloseTimeout)
		})
	}
}

func TestCloseBehindALongQueueWaitsForASlowReader(t *testing.T) {
	simulate(t, setup{}, func(t *testing.T, s *rig) {
		c, h := s.open()
		const count = 40
		s.onLoop(func() {
			for range count {
				_ = h.conn.Send(Text, []byte(letters(50_000)))
			}
			assert.NoError(t, h.conn.Close(Normal, ""))
		})
		for range count {
			time.Sleep(490 * time.Millisecond)
			c.expect(wireFrame{text, letters(50_000)})
		}
		c.expect(closeFrame(Normal, ""))
		c.send(closeFrame(Normal, ""))
		c.expectEnd()
		h.requireClosed(Status{Code: Normal}, nil)
		assert.Zero(t, h.drains)
	})
}

func TestCloseTowardsAPeerThatNeverReadsEnds(t *testing.T) {
	simulate(t, setup{}, func(t *testing.T, s *rig) {
		_, h := s.open()
		s.onLoop(func() {
			_ = h.conn.Send(Binary, make([]byte, 1<<20))
			assert.NoError(t, h.conn.Close(Normal, ""))
		})
		h.requireClosed(abnormal, ErrCloseTimeout)
	})
}

func TestOffenceAfterOurCloseSendsNoSecondOne(t *testing.T) {
	simulate(t, setup{onOpen: func(c *Conn) { _ = c.Close(NoStatus, "unsaid") }}, func(t *testing.T, s *rig) {
		c, h := s.open()
		c.expect(wireFrame{bye, ""})
		c.send(closeFrame(999, ""))
		c.expectEnd()
		h.requireClosed(abnormal, ErrProtocol)
	})
}

func TestAnyReasonMakesAValidCloseFrame(t *testing.T) {
	for reason, want := range map[string]string{
		letters(200):            letters(123),
		strings.Repeat("😀", 40): strings.Repeat("😀", 30),
		"a\xffb":                "a\uFFFDb",
	} {
		assert.Equal(t, closeFrame(Normal, want).payload, string(Status{Normal, reason}.payload()))
	}
}

func TestEndWithoutACloseFrameIsAbnormal(t *testing.T) {
	simulate(t, setup{}, func(t *testing.T, s *rig) {
		c, h := s.open()
		c.send(wireFrame{text, "whole"}, wireFrame{moreText, "half"})
		require.NoError(t, c.CloseWrite())
		c.expect(wireFrame{text, "whole"})
		c.expectEnd()
		h.requireClosed(abnormal, io.ErrUnexpectedEOF)

		c, h = s.open()
		require.NoError(t, c.Reset())
		h.requireClosed(abnormal, syscall.ECONNRESET)

		_, h = s.open()
		cause := errors.New("banned")
		s.onLoop(func() { h.conn.Abort(cause) })
		h.requireClosed(abnormal, cause)
		assert.Zero(t, s.loop.Stats().Timers)
	})
}

func TestShutdownSaysGoingAwayAndEndsWithinTheGrace(t *testing.T) {
	simulate(t, setup{}, func(t *testing.T, s *rig) {
		polite, h := s.open()
		mute, _ := s.open()
		s.onLoop(func() { _ = s.sessions[1].conn.Send(Text, []byte("news")) })
		s.loop.Shutdown(5 * time.Second)

		notice := closeFrame(GoingAway, "the server is shutting down")
		polite.expect(notice)
		polite.send(closeFrame(GoingAway, ""))
		polite.expectEnd()
		h.requireClosed(Status{Code: GoingAway}, nil)
		<-s.stopped
		assert.NoError(t, s.runErr)
		mute.expect(wireFrame{text, "news"}, notice)
		mute.expectEnd()
	})
}

func TestPeersCloseIsHeardDuringAnEndlessStream(t *testing.T) {
	fill := func(c *Conn) { _ = c.Send(Binary, make([]byte, 200_000)) }
	simulate(t, setup{onOpen: fill, onDrain: fill}, func(t *testing.T, s *rig) {
		c, h := s.open()
		c.send(closeFrame(Normal, ""))
		for read := 0; c.next() != closeFrame(Normal, ""); read++ {
			require.Less(t, read, 50)
			time.Sleep(time.Millisecond)
		}
		c.expectEnd()
		h.requireClosed(Status{Code: Normal}, nil)
	})
}
