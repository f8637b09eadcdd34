package udp

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"runtime"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/internal/socket/sockettest"
)

func TestAdoptedSocketServesWhatWasWaiting(t *testing.T) {
	for _, addr := range []string{"127.0.0.1:0", ":0"} {
		r := newRig(t)
		original, err := net.ListenPacket("udp", addr)
		require.NoError(t, err)
		_, err = r.peer.WriteTo([]byte("early"), &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1), Port: original.LocalAddr().(*net.UDPAddr).Port})
		require.NoError(t, err)

		served := 0
		c, err := Adopt(r.Loop, original, func(c *Conn, p Packet) {
			served++
			echo(c, p)
		})
		require.NoError(t, err)
		assert.Equal(t, original.LocalAddr(), c.LocalAddr())
		require.NoError(t, original.Close())
		r.sendTo(c, "late")
		r.runUntil(func() bool { return served == 2 })
		r.expect("early", "late")
	}
}

func TestAdoptedSocketKeepsItsPeer(t *testing.T) {
	r := newRig(t)
	original, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(r.peerAddr))
	require.NoError(t, err)
	c, err := Adopt(r.Loop, original, ignore)
	require.NoError(t, err)
	require.NoError(t, original.Close())
	_, err = c.Write([]byte("hello"))
	require.NoError(t, err)
	r.expect("hello")

	_, err = Adopt(r.Loop, original, ignore)
	assert.ErrorIs(t, err, net.ErrClosed)
	_, err = Adopt(r.Loop, struct{ net.PacketConn }{r.peer}, ignore)
	assert.ErrorIs(t, err, errors.ErrUnsupported)
}

func TestUnknownZoneIsNamed(t *testing.T) {
	r := newRig(t)
	c, err := Listen(r.Loop, "udp6", "[::1]:0", ignore)
	if err != nil {
		t.Skip("this machine has no IPv6 loopback")
	}
	_, err = c.WriteTo(nil, netip.AddrPortFrom(netip.IPv6Loopback().WithZone("nowhere"), uint16(c.local.Port)))
	assert.ErrorContains(t, err, "no such network interface")
}

func TestErrorsThatTheSocketKeepsAreReportedOnceEach(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("IP_RECVERR is Linux's")
	}
	const ipRecvErr = 11
	for _, paused := range []bool{false, true} {
		r := newRig(t)
		// The port stays ours, but a socket that is connected elsewhere takes nobody else's datagrams.
		deaf, err := Dial(r.Loop, r.peerAddr, ignore)
		require.NoError(t, err)
		c := r.listen(ignore)
		require.NoError(t, c.Control(func(fd int) error { return sockettest.SetOption(fd, syscall.IPPROTO_IP, ipRecvErr, 1) }))
		if paused {
			c.PauseRead()
		}
		for range 3 {
			_, err = c.WriteTo([]byte("anyone?"), deaf.local.AddrPort())
			require.NoError(t, err)
		}
		r.write(c, "unharmed")
		r.expect("unharmed")
		_, err = c.WriteTo([]byte(tooLong), r.peerAddr)
		assert.ErrorIs(t, err, syscall.EMSGSIZE)
		_, err = c.WriteTo([]byte("anyone?"), deaf.local.AddrPort())
		require.NoError(t, err)

		r.requireIdle()
		c.ResumeRead()
		r.requireIdle()
		reported := r.takeReported()
		require.Len(t, reported, 4)
		for _, err := range reported {
			assert.ErrorIs(t, err, syscall.ECONNREFUSED)
			assert.ErrorContains(t, err, "->"+deaf.local.String())
		}
	}
}

func TestTimeStampsThatNobodyReadsDoNotSpinTheLoop(t *testing.T) {
	sockettest.SkipUnlessLinux(t, "SO_TIMESTAMPING is Linux's")
	const soTimestamping, whenSent = 37, 0x12
	r := newRig(t)
	c := r.listen(ignore)
	if err := c.Control(func(fd int) error { return sockettest.SetOption(fd, syscall.SOL_SOCKET, soTimestamping, whenSent) }); err != nil {
		t.Skip("this kernel or its emulator has no time stamps:", err)
	}
	r.write(c, "stamped")
	r.expect("stamped")
	r.requireIdle()
}

func TestGoroutineCheckNamesTheCall(t *testing.T) {
	r := newRig(t, reactor.WithGoroutineCheck())
	c := r.listen(ignore)
	calls := map[string]func(){
		"Listen":            func() { _, _ = Listen(r.Loop, "udp", "127.0.0.1:0", ignore) },
		"Conn.Write":        func() { _, _ = c.Write(nil) },
		"Conn.WriteTo":      func() { _, _ = c.WriteTo(nil, r.peerAddr) },
		"Conn.WriteFrom":    func() { _, _ = c.WriteFrom(nil, netip.Addr{}, r.peerAddr) },
		"Conn.Queued":       func() { c.Queued() },
		"Conn.OnError":      func() { c.OnError(nil) },
		"Conn.SetMaxPacket": func() { c.SetMaxPacket(1) },
		"Conn.Control":      func() { _ = c.Control(nil) },
		"Conn.Close":        func() { _ = c.Close() },
		"Conn.PauseRead":    c.PauseRead,
		"Conn.ResumeRead":   c.ResumeRead,
		"Conn.Ref":          c.Ref,
		"Conn.Unref":        c.Unref,
	}
	r.SetImmediate(func() {
		for name, call := range calls {
			recovered := make(chan string)
			go func() {
				defer func() { recovered <- fmt.Sprint(recover()) }()
				call()
			}()
			assert.Contains(t, <-recovered, "udp."+name+" ")
		}
		r.Stop()
	})
	r.run()
}
