package udp

import (
	"net"
	"net/netip"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor/internal/seam"
)

func TestRepliesToOneRoundLeaveInOneCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newVirtualRig(t)
		c := r.listen(echo)
		var batches []int
		tap(c, func(batch []seam.Datagram) error {
			batches = append(batches, len(batch))
			return nil
		})
		r.sendTo(c, strings.Split(strings.Repeat("x", packetsPerTurn+3), "")...)
		r.runUntil(func() bool { return len(batches) == 2 })
		assert.Equal(t, []int{packetsPerTurn, 3}, batches)
	})
}

func TestRepliesKeepTheirOrderAndBytes(t *testing.T) {
	large := strings.Repeat("L", largestReply+1)
	replies := append(strings.Split("0123456789abcdefghijklmnopqrstuvwxyz", ""), large, "after", "")
	for _, jammed := range []bool{false, true} {
		onBoth(t, func(t *testing.T, r *rig) {
			served := 0
			c := r.listen(func(c *Conn, p Packet) {
				served++
				r.write(c, replies...)
				_, err := c.WriteTo([]byte(tooLong+tooLong), p.From)
				assert.ErrorIs(t, err, syscall.EMSGSIZE)
			})
			unjam := func() {}
			if jammed {
				unjam = jam(c, syscall.EAGAIN)
			}
			r.sendTo(c, "a", "b")
			r.runUntil(func() bool { return served == 2 })
			unjam()
			r.runUntil(func() bool { return len(c.queue) == 0 })
			r.expect(append(replies, replies...)...)
		})
	}
}

func TestReplyLeavesThoughItsCallbackClosesOrPauses(t *testing.T) {
	for _, end := range []func(*Conn){(*Conn).PauseRead, func(c *Conn) { _ = c.Close() }} {
		onBoth(t, func(t *testing.T, r *rig) {
			c := r.listen(func(c *Conn, p Packet) {
				echo(c, p)
				end(c)
				r.Stop()
			})
			r.sendTo(c, "last", "unread")
			r.run()
			r.expect("last")
		})
	}
}

func TestReplyThatFailsIsReportedAndTheRestFollow(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		c := r.listen(func(c *Conn, p Packet) { r.write(c, "forbidden", "allowed") })
		tap(c, func(batch []seam.Datagram) error {
			if string(batch[0].Data) == "forbidden" {
				return syscall.EPERM
			}
			return nil
		})
		r.sendTo(c, "request")
		r.runUntil(func() bool { return len(r.reported) > 0 })
		assert.ErrorIs(t, r.takeReported()[0], syscall.EPERM)
		r.expect("allowed")
	})
}

// A client that is connected to 127.0.0.2 ignores a reply from 127.0.0.1, which the route would choose.
func TestReplyLeavesFromTheAddressThatWasAsked(t *testing.T) {
	second := netip.MustParseAddr("127.0.0.2")
	for _, network := range []string{"udp", "udp4"} {
		onBoth(t, func(t *testing.T, r *rig) {
			if _, kernel := r.peer.(*net.UDPConn); kernel && runtime.GOOS != "linux" {
				t.Skip("only Linux has all of 127.0.0.0/8 without being set up")
			}
			server, err := Listen(r.Loop, network, ":0", func(c *Conn, p Packet) {
				assert.Equal(t, second, p.Local)
				_, _ = c.WriteTo([]byte("small"), p.From)
				_, _ = c.WriteTo(make([]byte, 2*largestReply), p.From)
				r.SetImmediate(func() { _, _ = c.WriteFrom([]byte("later"), p.Local, p.From) })
			})
			require.NoError(t, err)
			var sizes []int
			client, err := Dial(r.Loop, netip.AddrPortFrom(second, uint16(server.local.Port)), func(_ *Conn, p Packet) {
				sizes = append(sizes, len(p.Data))
			})
			require.NoError(t, err)
			_, err = client.Write(nil)
			require.NoError(t, err)
			r.runUntil(func() bool { return len(sizes) == 3 })
			assert.Equal(t, []int{5, 2 * largestReply, 5}, sizes)

			_, err = server.WriteFrom(nil, netip.IPv6Loopback(), r.peerAddr)
			assert.ErrorIs(t, err, syscall.EAFNOSUPPORT)
		})
	}
}

func TestBroadcastIsAnswered(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux broadcasts on loopback")
	}
	r := newRig(t)
	server, err := Listen(r.Loop, "udp", ":0", func(c *Conn, p Packet) {
		echo(c, p)
		r.Stop()
	})
	require.NoError(t, err)
	_, err = r.peer.WriteTo([]byte("anyone?"), &net.UDPAddr{IP: net.IPv4(127, 255, 255, 255), Port: server.local.Port})
	require.NoError(t, err)
	r.run()
	r.expect("anyone?")
}

func TestEchoAllocatesNothing(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("elsewhere the calls go through x/sys, which allocates an address")
	}
	r := newRig(t)
	server, err := Listen(r.Loop, "udp", ":0", echo)
	require.NoError(t, err)
	client, err := Dial(r.Loop, netip.AddrPortFrom(r.peerAddr.Addr(), uint16(server.local.Port)), ignore)
	require.NoError(t, err)
	data := make([]byte, 64)
	exchange := func() {
		for range packetsPerTurn {
			_, _ = client.Write(data)
		}
		_, _ = r.RunNoWait()
		_, _ = r.RunNoWait()
	}
	// Under the race detector a sync.Pool drops a quarter of what it is given.
	assert.Less(t, testing.AllocsPerRun(10, exchange), float64(packetsPerTurn/2))
}
