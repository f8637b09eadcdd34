package udp

import (
	"context"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/internal/seam"
	"github.com/evloop/evloop/reactor/internal/socket/sockettest"
)

// tooLong fits the length field of UDP, but not together with the headers of IPv4.
var tooLong = strings.Repeat("x", 65508)

func TestBadDatagramIsRefusedAndTheSocketCarriesOn(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		c := r.listen(ignore)
		for _, tc := range []struct {
			data string
			to   netip.AddrPort
			want error
		}{
			{tooLong, r.peerAddr, syscall.EMSGSIZE},
			{tooLong + tooLong, r.peerAddr, syscall.EMSGSIZE},
			{"x", netip.AddrPort{}, errNoAddress},
			{"x", netip.AddrPortFrom(netip.IPv6Loopback(), r.peerAddr.Port()), syscall.EAFNOSUPPORT},
		} {
			n, err := c.WriteTo([]byte(tc.data), tc.to)
			assert.Zero(t, n)
			assert.ErrorIs(t, err, tc.want)
			r.write(c, "next")
			r.expect("next")
		}
	})
}

func TestQueuedDatagramsKeepTheirOrderAndBytes(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		c := r.listen(ignore)
		var datagrams []string
		for i := range packetsPerTurn + 8 {
			datagrams = append(datagrams, strconv.Itoa(i))
		}
		unjam := jam(c, syscall.EAGAIN)
		r.write(c, datagrams...)
		unjam()
		r.write(c, "last")
		assert.Equal(t, len(strings.Join(datagrams, "")+"last"), c.Queued())

		r.runUntil(func() bool { return c.Queued() == 0 })
		r.expect(append(datagrams, "last")...)
		r.requireIdle()
	})
}

func TestQueuedDatagramThatFailsIsReportedAndTheRestFollow(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		c := r.listen(ignore)
		unjam := jam(c, syscall.EAGAIN)
		r.write(c, "before", tooLong, "after")
		unjam()
		r.runUntil(func() bool { return c.Queued() == 0 })
		r.expect("before", "after")

		reported := r.takeReported()
		require.Len(t, reported, 1)
		assert.ErrorIs(t, reported[0], syscall.EMSGSIZE)
		assert.ErrorContains(t, reported[0], r.peerAddr.String())
	})
}

func TestRefusalOfAnEarlierDatagramCostsNoLaterOne(t *testing.T) {
	for _, foundBy := range []string{"read", "write"} {
		onBoth(t, func(t *testing.T, r *rig) {
			if strings.Contains(t.Name(), "kernel") {
				sockettest.SkipUnderWine(t, "Wine does not pass a refusal on")
			}
			c, err := Dial(r.Loop, r.peerAddr, ignore)
			require.NoError(t, err)
			var errs []error
			c.OnError(func(err error) { errs = append(errs, err) })

			require.NoError(t, r.peer.Close())
			r.write(c, "to nobody")
			c.PauseRead()
			r.requireIdle() // the refusal arrives
			c.ResumeRead()
			r.openPeer(r.peerAddr.String())

			if foundBy == "read" {
				r.runUntil(func() bool { return len(errs) > 0 })
			}
			reportedBefore := len(errs)
			r.write(c, "to somebody")
			assert.Len(t, errs, reportedBefore, "no callback may run inside the call")
			r.expect("to somebody")
			r.requireIdle()
			require.Len(t, errs, 1)
			assert.ErrorIs(t, errs[0], syscall.ECONNREFUSED)
			assert.ErrorContains(t, errs[0], foundBy)
		})
	}
}

func TestDialedSocketSendsOnlyToItsPeer(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		c, err := Dial(r.Loop, r.peerAddr, ignore)
		require.NoError(t, err)
		_, err = c.WriteTo([]byte("x"), r.listen(ignore).local.AddrPort())
		assert.ErrorIs(t, err, net.ErrWriteToConnected)
	})
}

func TestFullQueueRefusesAndCloseCountsTheLoss(t *testing.T) {
	for size, fits := range map[int]int{0: maxQueuedPackets, 8192: maxQueuedBytes / 8192} {
		r := newRig(t)
		c := r.listen(ignore)
		jam(c, syscall.EAGAIN)
		data := make([]byte, size)
		var err error
		for accepted := 0; accepted <= fits && err == nil; accepted++ {
			_, err = c.WriteTo(data, r.peerAddr)
		}
		assert.ErrorIs(t, err, reactor.ErrQueueFull)

		require.NoError(t, r.Close())
		reported := r.takeReported()
		require.Len(t, reported, 1)
		assert.ErrorContains(t, reported[0], "not sent: "+strconv.Itoa(fits))
	}
}

func TestWhatASocketHoldsIsChargedToTheLoop(t *testing.T) {
	const limit = 1 << 20
	r := newRig(t, reactor.WithMemoryLimit(limit))
	c := r.listen(func(c *Conn, _ Packet) { c.PauseRead() })
	unjam := jam(c, syscall.EAGAIN)
	var err error
	for err == nil {
		_, err = c.WriteTo(make([]byte, 8000), r.peerAddr)
	}
	assert.ErrorIs(t, err, reactor.ErrMemoryLimit)
	assert.InDelta(t, limit-5000, r.Stats().Held, 5000)
	unjam()
	r.runUntil(func() bool { return c.Queued() == 0 })
	assert.Zero(t, r.Stats().Held)

	synctest.Test(t, func(t *testing.T) {
		r := newVirtualRig(t)
		c := r.listen(func(c *Conn, _ Packet) { c.PauseRead() })
		r.sendTo(c, "pauses", strings.Repeat("x", 1000))
		r.requireIdle()
		assert.Greater(t, r.Stats().Held, int64(1000))
		jam(c, syscall.EAGAIN)
		r.write(c, "never sent")
		assert.Error(t, c.Close())
		assert.Zero(t, r.Stats().Held)
	})
}

func TestCloseSendsWhatIsQueued(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		c := r.listen(ignore)
		unjam := jam(c, syscall.ENOBUFS)
		r.write(c, "a", "b")
		unjam()
		require.NoError(t, c.Close())
		r.expect("a", "b")
		assert.Zero(t, r.Stats().Timers)
	})
}

func TestShortageOfBuffersIsRetriedOnATimer(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		c := r.listen(ignore)
		var attempts []time.Time
		tap(c, func([]seam.Datagram) error {
			if attempts = append(attempts, time.Now()); len(attempts) < 4 {
				return syscall.ENOBUFS
			}
			return nil
		})
		r.write(c, "patient")
		r.runUntil(func() bool { return c.Queued() == 0 })
		r.expect("patient")
		assert.GreaterOrEqual(t, attempts[3].Sub(attempts[0]), 3*backoffDelay)
	})
}

func TestShutdownStopsReadingButLetsAJobReply(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		started, finish := make(chan struct{}), make(chan struct{})
		requests := 0
		c := r.listen(func(c *Conn, p Packet) {
			requests++
			reactor.Work(t.Context(), r.Loop, func(context.Context) (string, error) {
				close(started)
				<-finish
				return "reply", nil
			}, func(reply string, _ error) { r.write(c, reply) })
			<-started
			r.Shutdown(patience)
		})
		r.OnShutdown(func() {
			r.sendTo(c, "too late")
			r.SetTimeout(time.Millisecond, func() { close(finish) })
		})
		r.sendTo(c, "request")
		r.run()
		r.expect("reply")
		assert.Equal(t, 1, requests)
	})
}
