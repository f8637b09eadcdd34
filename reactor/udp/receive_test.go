package udp

import (
	"net"
	"net/netip"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/internal/socket/sockettest"
)

// collect listens, and returns the packets as they accumulate.
func (r *rig) collect() (*Conn, *[]Packet) {
	got := new([]Packet)
	return r.listen(func(c *Conn, p Packet) {
		p.Data = append([]byte{}, p.Data...)
		*got = append(*got, p)
	}), got
}

func (r *rig) packet(data string, truncated bool) Packet {
	return Packet{Data: []byte(data), From: r.peerAddr, Truncated: truncated, Local: r.peerAddr.Addr()}
}

func TestEmptyDatagramIsNotTheEnd(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		c, got := r.collect()
		r.sendTo(c, "", "after")
		r.runUntil(func() bool { return len(*got) == 2 })
		assert.Equal(t, []Packet{r.packet("", false), r.packet("after", false)}, *got)
		r.requireIdle()

		r.write(c, "")
		r.expect("")
	})
}

func TestOversizedDatagramIsMarkedTruncated(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		c, got := r.collect()
		c.SetMaxPacket(4)
		r.sendTo(c, "1234", "12345", "123456789", "1")
		r.runUntil(func() bool { return len(*got) == 4 })
		assert.Equal(t, []Packet{r.packet("1234", false), r.packet("1234", true), r.packet("1234", true), r.packet("1", false)}, *got)
	})
}

func TestLargestDatagramArrivesWhole(t *testing.T) {
	r := newRig(t)
	c, got := r.collect()
	c.SetMaxPacket(0)
	require.NoError(t, r.peer.(*net.UDPConn).SetWriteBuffer(1<<17))
	require.NoError(t, c.Control(func(fd int) error {
		return sockettest.SetOption(fd, syscall.SOL_SOCKET, syscall.SO_RCVBUF, 1<<17)
	}))
	largest := strings.Repeat("x", 65507)
	r.sendTo(c, largest)
	r.runUntil(func() bool { return len(*got) == 1 })
	assert.Equal(t, r.packet(largest, false), (*got)[0])
}

func TestTicksRunBetweenDatagrams(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		var steps []string
		c := r.listen(func(c *Conn, p Packet) {
			steps = append(steps, string(p.Data))
			c.Loop().QueueMicrotask(func() { steps = append(steps, "microtask") })
		})
		r.sendTo(c, "a", "b")
		r.runUntil(func() bool { return len(steps) == 4 })
		assert.Equal(t, []string{"a", "microtask", "b", "microtask"}, steps)
	})
}

func TestFloodDoesNotStarveTheLoop(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		packets := 0
		c := r.listen(func(c *Conn, p Packet) {
			if packets++; packets < 1000 {
				r.sendTo(c, "again")
			}
		})
		r.sendTo(c, "first")
		_, err := r.RunOnce()
		require.NoError(t, err)
		assert.LessOrEqual(t, packets, packetsPerTurn)
		r.runUntil(func() bool { return packets == 1000 })
	})
}

func TestPauseInTheCallbackHoldsTheRest(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		var got []string
		c := r.listen(func(c *Conn, p Packet) {
			got = append(got, string(p.Data))
			c.PauseRead()
		})
		r.sendTo(c, "a", "b", "c")
		r.runUntil(func() bool { return len(got) > 0 })
		r.requireIdle()
		assert.Equal(t, []string{"a"}, got)

		// Another socket uses the shared buffers meanwhile.
		other, others := r.collect()
		r.sendTo(other, "x", "y", "z")
		r.runUntil(func() bool { return len(*others) == 3 })
		for count := 2; count <= 4; count++ {
			if count == 3 {
				r.sendTo(c, "d")
			}
			c.ResumeRead()
			r.runUntil(func() bool { return len(got) == count })
		}
		assert.Equal(t, []string{"a", "b", "c", "d"}, got)
	})
}

func TestClosedSocketIsSilentAndHarmless(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		calls := 0
		c := r.listen(func(c *Conn, p Packet) {
			calls++
			assert.NoError(t, c.Close())
		})
		r.sendTo(c, "a", "b")
		r.run()
		assert.Equal(t, 1, calls)

		successor := r.listen(echo) // it may have the same descriptor
		_, err := c.WriteTo([]byte("stale"), r.peerAddr)
		assert.ErrorIs(t, err, net.ErrClosed)
		assert.ErrorIs(t, c.Close(), net.ErrClosed)
		assert.ErrorIs(t, c.Control(nil), net.ErrClosed)
		c.ResumeRead()
		r.write(successor, "fresh")
		r.expect("fresh")
	})
}

func TestPanicCostsOnlyItsDatagram(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		var first []byte
		c := r.listen(func(c *Conn, p Packet) { first = append(first, p.Data[0]) })
		r.sendTo(c, "")
		r.runUntil(func() bool { return len(r.reported) > 0 })
		r.sendTo(c, "ok")
		r.runUntil(func() bool { return len(first) > 0 })

		var panicked *reactor.PanicError
		require.ErrorAs(t, r.takeReported()[0], &panicked)
		assert.Contains(t, string(panicked.Stack), "TestPanicCostsOnlyItsDatagram")
	})
}

func TestUnreferencedSocketLetsRunReturn(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		c := r.listen(ignore)
		c.Unref()
		r.run()
		c.Ref()
		alive, err := r.RunNoWait()
		require.NoError(t, err)
		assert.True(t, alive)
	})
}

func TestDualStackSocketAnswersBothFamilies(t *testing.T) {
	probe, err := net.ListenPacket("udp", "[::1]:0")
	if err != nil {
		t.Skip("this machine has no IPv6 loopback")
	}
	require.NoError(t, probe.Close())

	r := newRig(t)
	var senders []netip.Addr
	server, err := Listen(r.Loop, "udp", ":0", func(c *Conn, p Packet) {
		senders = append(senders, p.From.Addr())
		echo(c, p)
	})
	require.NoError(t, err)
	if server.local.IP.To4() != nil {
		t.Skip("this kernel has no dual-stack sockets")
	}
	want := []netip.Addr{netip.MustParseAddr("127.0.0.1"), netip.IPv6Loopback()}
	replies := 0
	for _, ip := range want {
		client, err := Dial(r.Loop, netip.AddrPortFrom(ip, uint16(server.local.Port)), func(*Conn, Packet) { replies++ })
		require.NoError(t, err)
		_, err = client.Write([]byte("x"))
		require.NoError(t, err)
	}
	r.runUntil(func() bool { return replies == 2 })
	assert.ElementsMatch(t, want, senders)
}

func TestFailureToOpenNamesTheCause(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		_, err := Listen(r.Loop, "udp", r.peerAddr.String(), ignore)
		assert.ErrorIs(t, err, syscall.EADDRINUSE)
		_, err = Listen(r.Loop, "udp", "127.0.0.1", ignore)
		assert.ErrorContains(t, err, "missing port")
		_, err = Listen(r.Loop, "tcp", "127.0.0.1:0", ignore)
		assert.ErrorContains(t, err, "unknown network tcp")
		_, err = Dial(r.Loop, netip.AddrPort{}, ignore)
		assert.ErrorIs(t, err, errNoAddress)
		assert.Panics(t, func() { _, _ = Dial(r.Loop, r.peerAddr, nil) })
	})
}

func TestClosingTheLoopFreesThePort(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		addr := r.listen(ignore).LocalAddr().String()
		require.NoError(t, r.Close())
		for range 2 { // the first attempt must not leak the port either
			_, err := Listen(r.Loop, "udp", addr, ignore)
			assert.ErrorIs(t, err, reactor.ErrClosed)
		}
	})
}

func TestKeptDatagramIsSpoiltAndNeverShowsAnother(t *testing.T) {
	r := newRig(t, reactor.WithGoroutineCheck())
	var kept []string
	var slices [][]byte
	c := r.listen(func(_ *Conn, p Packet) { kept, slices = append(kept, string(p.Data)), append(slices, p.Data) })
	for i, text := range []string{"al", "bo"} {
		r.sendTo(c, text)
		r.runUntil(func() bool { return len(kept) > i })
	}
	assert.Equal(t, []string{"al", "bo"}, kept)
	assert.Equal(t, [][]byte{{0xDD, 0xDD}, {0xDD, 0xDD}}, slices)
}
