package websocket

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
)

const period = 25 * time.Second

func TestIdlePeerIsPingedEachPeriodUntilItStopsAnswering(t *testing.T) {
	simulate(t, setup{}, func(t *testing.T, s *rig) {
		began := time.Now()
		c, h := s.open()
		for i := range time.Duration(10) {
			c.expect(wireFrame{ping, ""})
			require.Equal(t, (i+1)*period, time.Since(began))
			c.send(wireFrame{pong, ""})
		}
		h.requireClosed(abnormal, ErrPongTimeout)
		assert.Equal(t, 12*period, time.Since(began))
	})
}

func TestPeerThatKeepsSendingIsNotPinged(t *testing.T) {
	simulate(t, setup{}, func(t *testing.T, s *rig) {
		c, _ := s.open()
		for _, b := range stream(wireFrame{text, letters(100)}) {
			time.Sleep(3 * time.Second)
			c.write([]byte{b})
		}
		c.expect(wireFrame{text, letters(100)})
	})
}

func TestOurOwnPushesDoNotKeepASilentPeerAlive(t *testing.T) {
	push := func(c *Conn) { c.Loop().SetInterval(time.Second, func() { _ = c.Send(Text, []byte("news")) }) }
	simulate(t, setup{Config: Config{KeepAlive: time.Minute}, onOpen: push}, func(t *testing.T, s *rig) {
		began := time.Now()
		_, h := s.open()
		h.requireClosed(abnormal, ErrPongTimeout)
		assert.Equal(t, 2*time.Minute, time.Since(began))
	})
}

// readSlowly takes count messages, one every five seconds, and answers pings as it comes to them.
func (c *client) readSlowly(count int) {
	c.t.Helper()
	for count > 0 {
		if f := c.next(); f.first == ping {
			c.send(wireFrame{pong, f.payload})
			continue
		}
		count--
		time.Sleep(5*time.Second + time.Millisecond)
	}
}

func TestSlowReaderIsNotTakenForDead(t *testing.T) {
	const count = 50
	piece := make([]byte, 30_000)
	fill := func(c *Conn) {
		for !c.Full() {
			_ = c.Send(Binary, piece)
		}
	}
	prepared, err := Prepare(Binary, piece)
	require.NoError(t, err)
	burst := func(c *Conn) {
		for range count + 20 {
			_ = c.SendPrepared(prepared)
		}
	}
	for name, with := range map[string]setup{
		"behind a burst in the queue":                {onOpen: burst},
		"behind a burst in the kernel":               {onOpen: burst, listen: reactor.ConnConfig{WriteBuffer: 4 << 20}},
		"of a stream that is refilled at each drain": {onOpen: fill, onDrain: fill},
		"of a stream that never drains": {onOpen: func(c *Conn) {
			c.Loop().SetInterval(4*time.Second, func() { _ = c.SendPrepared(prepared) })
			_ = c.Send(Binary, make([]byte, 200_000))
			fill(c)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, with, func(t *testing.T, s *rig) {
				c, h := s.open()
				c.readSlowly(count)
				require.False(t, h.isOver())
				h.requireClosed(abnormal, ErrPongTimeout) // now that it has stopped reading
			})
		})
	}
}

func TestPausedConnectionIsNotBlamedForItsUnreadPongs(t *testing.T) {
	pause := func(c *Conn) {
		c.PauseRead()
		c.Loop().SetTimeout(6*period, c.ResumeRead) // just before a check, with no read in between
	}
	simulate(t, setup{onOpen: pause}, func(t *testing.T, s *rig) {
		c, h := s.open()
		for range 5 {
			c.expect(wireFrame{ping, ""})
			c.send(wireFrame{pong, ""})
		}
		c.expect(wireFrame{ping, ""})
		assert.False(t, h.isOver())
		assert.Len(t, h.pongs, 5)
	})
}

func TestTimeoutsCanBeTurnedOff(t *testing.T) {
	simulate(t, setup{Config: Config{KeepAlive: -1, CloseTimeout: -1}}, func(t *testing.T, s *rig) {
		c, h := s.open()
		time.Sleep(time.Hour)
		s.onLoop(func() { assert.NoError(t, h.conn.Close(Normal, "")) })
		time.Sleep(time.Hour)
		c.expect(closeFrame(Normal, ""))
		assert.False(t, h.isOver())
		assert.Zero(t, s.loop.Stats().Timers)
	})
}
