package websocket

import (
	"bytes"
	"runtime"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
)

const highWater = 64 << 10

func TestPeerThatNeverReadsIsHeldBackAndThenDropped(t *testing.T) {
	for name, first := range map[string]byte{"pings": ping, "messages": text} {
		t.Run(name, func(t *testing.T) {
			simulate(t, setup{}, func(t *testing.T, s *rig) {
				c, h := s.open()
				batch := bytes.Repeat(stream(wireFrame{first, letters(125)}), 100)
				assert.Less(t, c.flood(batch, 200), 200)
				s.onLoop(func() {
					assert.True(t, h.conn.Full())
					assert.Less(t, h.conn.Queued(), highWater+200)
				})
				h.requireClosed(abnormal, ErrPongTimeout)
			})
		})
	}
}

func TestEveryPingIsAnsweredOnceThePeerReads(t *testing.T) {
	simulate(t, setup{}, func(t *testing.T, s *rig) {
		c, h := s.open()
		sent := c.flood(stream(wireFrame{ping, letters(125)}), 20_000)
		for range sent {
			c.expect(wireFrame{pong, letters(125)})
		}
		synctest.Wait()
		assert.Positive(t, h.drains)
	})
}

func TestWithoutAutoPauseAPingFloodGetsItsLatestPong(t *testing.T) {
	simulate(t, setup{listen: reactor.ConnConfig{NoAutoPause: true}}, func(t *testing.T, s *rig) {
		c, h := s.open()
		c.write(bytes.Repeat(stream(wireFrame{ping, letters(125)}), 5000))
		c.send(wireFrame{ping, "latest"})
		s.onLoop(func() { assert.Less(t, h.conn.Queued(), highWater+200) })

		f := c.next()
		for f.payload == letters(125) {
			f = c.next()
		}
		assert.Equal(t, wireFrame{pong, "latest"}, f)
	})
}

func TestProducerThatIgnoresFullIsStoppedAtMaxQueued(t *testing.T) {
	simulate(t, setup{listen: reactor.ConnConfig{MaxQueued: 1000}}, func(t *testing.T, s *rig) {
		_, h := s.open()
		s.onLoop(func() {
			assert.ErrorIs(t, h.conn.Send(Binary, make([]byte, 1000)), reactor.ErrQueueFull)
			assert.Error(t, h.conn.Send(Binary, nil))
			assert.Error(t, h.conn.Close(Normal, ""))
		})
		h.requireClosed(abnormal, reactor.ErrQueueFull)
	})
}

func TestWhatWouldBreakTheProtocolIsNotSent(t *testing.T) {
	simulate(t, setup{}, func(t *testing.T, s *rig) {
		c, h := s.open()
		s.onLoop(func() {
			assert.ErrorIs(t, h.conn.Send(Text, []byte("\xff")), ErrInvalidUTF8)
			assert.ErrorIs(t, h.conn.Send(Kind(opClose), nil), ErrProtocol)
			assert.ErrorIs(t, h.conn.Ping(make([]byte, 126)), ErrProtocol)
			assert.ErrorIs(t, h.conn.Close(Abnormal, ""), ErrProtocol)
			unprepared, err := Prepare(Text, []byte("\xff"))
			assert.ErrorIs(t, err, ErrInvalidUTF8)
			assert.NoError(t, h.conn.SendPrepared(unprepared))
			assert.NoError(t, h.conn.Send(Binary, []byte("\xff")))
		})
		c.expect(wireFrame{blob, "\xff"})
	})
}

func TestPingComesBackToOnPong(t *testing.T) {
	simulate(t, setup{}, func(t *testing.T, s *rig) {
		c, h := s.open()
		s.onLoop(func() { assert.NoError(t, h.conn.Ping([]byte(letters(125)))) })
		c.expect(wireFrame{ping, letters(125)})
		c.send(wireFrame{pong, letters(125)})
		synctest.Wait()
		assert.Equal(t, []string{letters(125)}, h.pongs)
	})
}

func TestBroadcastHoldsOneCopy(t *testing.T) {
	const size = 1 << 20
	source := []byte(letters(size))
	msg, err := Prepare(Text, source)
	require.NoError(t, err)
	clear(source)

	simulate(t, setup{}, func(t *testing.T, s *rig) {
		var clients []*client
		for range 8 {
			c, _ := s.open()
			clients = append(clients, c)
		}
		var before, after runtime.MemStats
		s.onLoop(func() {
			runtime.ReadMemStats(&before)
			for _, h := range s.sessions {
				assert.NoError(t, h.conn.SendPrepared(msg))
			}
			runtime.ReadMemStats(&after)
		})
		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(size))
		for _, c := range clients {
			c.expect(wireFrame{text, letters(size)})
		}
	})
}

func TestConnKnowsItsLoopAndAddresses(t *testing.T) {
	simulate(t, setup{}, func(t *testing.T, s *rig) {
		c, h := s.open()
		s.onLoop(func() {
			assert.Same(t, s.loop, h.conn.Loop())
			assert.Equal(t, s.addr, h.conn.LocalAddr().String())
			assert.Equal(t, c.LocalAddr().String(), h.conn.RemoteAddr().String())
		})
	})
}

func TestKindNames(t *testing.T) {
	assert.Equal(t, []string{"text", "binary", "Kind(0)"}, []string{Text.String(), Binary.String(), Kind(0).String()})
}
