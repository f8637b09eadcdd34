package websocket

import (
	"context"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
)

// Large messages are compressed and inflated by jobs. These tests stop the loop's only worker, to look at the time between.

var (
	large     = letters(largestInflatedOnLoop + 1000)
	oneWorker = []reactor.Option{reactor.WithWorkers(1)}
)

func (s *rig) holdJobs() (release func()) {
	released := make(chan struct{})
	s.onLoop(func() {
		reactor.Work(s.t.Context(), s.loop, func(ctx context.Context) (struct{}, error) {
			select {
			case <-released:
			case <-ctx.Done():
			}
			return struct{}{}, nil
		}, func(struct{}, error) {})
	})
	return func() {
		close(released)
		synctest.Wait()
	}
}

func keepOnly(*Conn, Kind, []byte) {}

func TestMessageBeingInflatedKeepsItsPlace(t *testing.T) {
	for name, tc := range map[string]struct {
		leave  func(*client)
		status Status
		err    error
	}{
		"close frame": {func(c *client) { c.send(closeFrame(Normal, "")) }, Status{Code: Normal}, nil},
		"end":         {func(c *client) { _ = c.CloseWrite() }, abnormal, io.ErrUnexpectedEOF},
		"reset":       {func(c *client) { c.send(closeFrame(Normal, "")); _ = c.Reset() }, Status{Code: Normal}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, setup{Config: compressing, options: oneWorker, onMessage: keepOnly}, func(t *testing.T, s *rig) {
				c, h := s.open(offerDeflate)
				bystander, other := s.open(offerDeflate)
				release := s.holdJobs()
				c.send(wireFrame{text, "before"}, squeezedFrame(text, large), wireFrame{text, "between"}, squeezedFrame(text, large))
				tc.leave(c)
				bystander.send(squeezedFrame(text, "served"))
				synctest.Wait()
				assert.Equal(t, []string{"served"}, other.messages)
				assert.Len(t, h.messages, 1)
				assert.Greater(t, s.loop.Stats().Held, int64(largestInflatedOnLoop))

				release()
				h.requireClosed(tc.status, tc.err)
				assert.True(t, strings.Join(h.messages, "") == "before"+large+"between"+large)
				assert.NoError(t, h.broken, "the handler had not paused")
			})
		})
	}
}

func TestHandlersPauseAndAJobsAreIndependent(t *testing.T) {
	simulate(t, setup{Config: compressing, options: oneWorker, onMessage: keepOnly}, func(t *testing.T, s *rig) {
		c, h := s.open(offerDeflate)
		release := s.holdJobs()
		c.send(squeezedFrame(text, large))
		s.onLoop(h.conn.PauseRead)
		s.onLoop(h.conn.ResumeRead)
		s.onLoop(h.conn.PauseRead)
		release()
		assert.Empty(t, h.messages)
		s.onLoop(h.conn.ResumeRead)
		assert.Len(t, h.messages, 1)
	})
}

func TestCloseOrAbortDuringAnInflation(t *testing.T) {
	simulate(t, setup{Config: compressing, options: oneWorker}, func(t *testing.T, s *rig) {
		polite, closed := s.open(offerDeflate)
		rude, aborted := s.open(offerDeflate)
		release := s.holdJobs()
		polite.send(squeezedFrame(text, large), squeezedFrame(text, large))
		rude.send(squeezedFrame(text, large))
		s.onLoop(func() {
			_ = closed.conn.Close(Normal, "")
			aborted.conn.Abort(nil)
		})
		aborted.requireClosed(abnormal, reactor.ErrAborted)
		release()
		polite.expect(closeFrame(Normal, ""))
		polite.send(closeFrame(Normal, ""))
		polite.expectEnd()
		closed.requireClosed(Status{Code: Normal}, nil)
		assert.Empty(t, append(closed.messages, aborted.messages...))
		assert.Zero(t, s.loop.Stats().Held)
	})
}

func TestMessagesWaitBehindOneThatIsBeingCompressed(t *testing.T) {
	small, err := Prepare(Text, []byte(letters(300)))
	require.NoError(t, err)
	simulate(t, setup{Config: compressing, options: oneWorker}, func(t *testing.T, s *rig) {
		c, h := s.open(offerDeflate)
		release := s.holdJobs()
		s.onLoop(func() {
			msg := []byte(large)
			assert.NoError(t, h.conn.Send(Text, msg))
			clear(msg)
			assert.NoError(t, h.conn.SendPrepared(small))
			assert.NoError(t, h.conn.Send(Binary, msg))
			assert.NoError(t, h.conn.Send(Text, []byte("last")))
			assert.True(t, h.conn.Full())
			assert.Greater(t, h.conn.Queued(), 2*len(large))
		})
		assert.Greater(t, s.loop.Stats().Held, int64(2*len(large)))
		c.send(wireFrame{ping, "?"})
		c.expect(wireFrame{pong, "?"})
		assert.Zero(t, h.drains)

		release()
		c.expectSqueezed(text, large)
		c.expectSqueezed(text, letters(300))
		c.expectSqueezed(blob, strings.Repeat("\x00", len(large)))
		c.expect(wireFrame{text, "last"})
		synctest.Wait()
		assert.Equal(t, 1, h.drains)
		assert.Zero(t, s.loop.Stats().Held)
	})
}

func TestEchoWaitsForItsReplyToBeCompressed(t *testing.T) {
	msg := letters(largestDeflatedOnLoop + 1)
	simulate(t, setup{Config: compressing, options: oneWorker}, func(t *testing.T, s *rig) {
		c, h := s.open(offerDeflate)
		release := s.holdJobs()
		c.send(squeezedFrame(text, msg), squeezedFrame(text, msg))
		time.Sleep(time.Second)
		synctest.Wait()
		assert.Len(t, h.messages, 1)
		release()
		c.expectSqueezed(text, msg)
		c.expectSqueezed(text, msg)
	})
}

func TestCloseDoesNotWaitForCompression(t *testing.T) {
	simulate(t, setup{Config: compressing, options: oneWorker}, func(t *testing.T, s *rig) {
		c, h := s.open(offerDeflate)
		release := s.holdJobs()
		s.onLoop(func() {
			_ = h.conn.Send(Text, []byte(large))
			assert.NoError(t, h.conn.Close(Normal, ""))
		})
		c.expect(wireFrame{text, large}, closeFrame(Normal, ""))
		release()
		c.send(closeFrame(Normal, ""))
		c.expectEnd()
		h.requireClosed(Status{Code: Normal}, nil)
	})
}

func TestBacklogCountsAgainstMaxQueued(t *testing.T) {
	simulate(t, setup{Config: compressing, options: oneWorker, listen: reactor.ConnConfig{MaxQueued: 4 * len(large)}}, func(t *testing.T, s *rig) {
		_, h := s.open(offerDeflate)
		defer s.holdJobs()()
		s.onLoop(func() {
			var err error
			for sent := 0; err == nil; sent++ {
				assert.Less(t, sent, 8)
				err = h.conn.Send(Text, []byte(large))
			}
			assert.ErrorIs(t, err, reactor.ErrQueueFull)
			assert.Error(t, h.conn.Send(Text, []byte(large)))
		})
		h.requireClosed(abnormal, reactor.ErrQueueFull)
	})
}

func TestLargeBroadcastIsOneJobAndOneCharge(t *testing.T) {
	msg, err := Prepare(Text, []byte(large))
	require.NoError(t, err)
	onDrain := func(*Conn) { panic("in OnDrain") }
	simulate(t, setup{Config: compressing, options: oneWorker}, func(t *testing.T, s *rig) {
		var members []*client
		for range 20 {
			c, _ := s.open(offerDeflate)
			members = append(members, c)
		}
		plain, _ := s.open()
		release := s.holdJobs()
		s.onLoop(func() {
			s.sessions[0].rig = &rig{setup: setup{onDrain: onDrain}, t: t}
			for _, h := range s.sessions {
				assert.NoError(t, h.conn.SendPrepared(msg))
			}
		})
		plain.expect(wireFrame{text, large})
		assert.Equal(t, 2, s.loop.Stats().Jobs)
		assert.InDelta(t, len(large), s.loop.Stats().Held, 20_000)

		release()
		for _, c := range members[1:] {
			c.expectSqueezed(text, large)
		}
		require.Len(t, s.reported, 1)
		s.sessions[0].requireClosed(abnormal, s.reported[0])
		s.reported = nil
	})
}

// A job that outlived its connection would keep the message, which the account no longer counts.
func TestJobsOfAShedConnectionAreWithdrawn(t *testing.T) {
	options := append([]reactor.Option{reactor.WithMemoryLimit(8 << 20)}, oneWorker...)
	simulate(t, setup{Config: compressing, options: options}, func(t *testing.T, s *rig) {
		c, h := s.open(offerDeflate)
		defer s.holdJobs()()
		c.send(squeezedFrame(text, large))
		s.onLoop(func() { assert.NoError(t, h.conn.Send(Text, []byte(large))) })
		assert.EqualValues(t, 3, s.loop.Stats().Jobs)
		s.onLoop(func() { h.conn.Charge(16 << 20) })
		assert.EqualValues(t, 1, s.loop.Stats().Jobs)
	})
}

// Were it taken first, a turn in which many messages grow would pass the loop's limit many times over.
func TestRoomForALargeMessageIsChargedBeforeItIsTaken(t *testing.T) {
	simulate(t, setup{Config: compressing, options: oneWorker, onMessage: keepOnly}, func(t *testing.T, s *rig) {
		c, h := s.open(offerDeflate)
		msg := noise(largestRoomOnLoop)
		release := s.holdJobs()
		c.send(squeezedFrame(blob, msg))
		s.onLoop(func() { assert.Zero(t, cap(h.conn.compression.inflation.out)) })
		assert.Greater(t, s.loop.Stats().Held, int64(trust*len(msg)))
		release()
		assert.True(t, len(h.messages) == 1 && h.messages[0] == msg)
		assert.Zero(t, s.loop.Stats().Held)
	})
}
