package udp

import (
	"context"
	"net"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/internal/seam"
	"github.com/evloop/evloop/reactor/reactortest"
)

const patience = 10 * time.Second

// A rig is a loop, what it reported, and a plain socket to talk to it from.
type rig struct {
	*reactor.Loop
	t        *testing.T
	reported []error
	peer     net.PacketConn
	peerAddr netip.AddrPort
	// listenPacket is net.ListenPacket on the loop's network.
	listenPacket func(network, addr string) (net.PacketConn, error)
}

func newRig(t *testing.T, opts ...reactor.Option) *rig {
	r := &rig{t: t, listenPacket: net.ListenPacket}
	var err error
	r.Loop, err = reactor.New(append(opts, r.recording())...)
	require.NoError(t, err)
	return r.start()
}

// newVirtualRig must be called in a bubble.
func newVirtualRig(t *testing.T, opts ...reactor.Option) *rig {
	r := &rig{t: t, listenPacket: func(network, addr string) (net.PacketConn, error) {
		return reactortest.ListenPacket(t, network, addr)
	}}
	r.Loop = reactortest.New(t, append(opts, r.recording())...)
	return r.start()
}

// onBoth runs one test on the kernel and on virtual time.
func onBoth(t *testing.T, test func(*testing.T, *rig)) {
	t.Run("kernel", func(t *testing.T) { test(t, newRig(t)) })
	t.Run("virtual", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { test(t, newVirtualRig(t)) })
	})
}

func (r *rig) recording() reactor.Option {
	return reactor.WithErrorHandler(func(err error) { r.reported = append(r.reported, err) })
}

func (r *rig) start() *rig {
	r.openPeer("127.0.0.1:0")
	r.t.Cleanup(func() {
		assert.NoError(r.t, r.Close())
		assert.Empty(r.t, r.reported)
		_ = r.peer.Close()
	})
	return r
}

func (r *rig) openPeer(addr string) {
	var err error
	r.peer, err = r.listenPacket("udp", addr)
	require.NoError(r.t, err)
	require.NoError(r.t, r.peer.SetDeadline(time.Now().Add(patience)))
	r.peerAddr = unmap(r.peer.LocalAddr().(*net.UDPAddr).AddrPort())
}

func (r *rig) listen(fn func(*Conn, Packet)) *Conn {
	c, err := Listen(r.Loop, "udp", "127.0.0.1:0", fn)
	require.NoError(r.t, err)
	return c
}

func ignore(*Conn, Packet) {}

func echo(c *Conn, p Packet) { _, _ = c.WriteTo(p.Data, p.From) }

// run runs the loop until it ends by itself.
func (r *rig) run() {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	defer cancel()
	require.NoError(r.t, r.Run(ctx))
	require.NoError(r.t, ctx.Err())
}

func (r *rig) runUntil(done func() bool) {
	r.t.Helper()
	check := r.OnPrepare(func() {
		if done() {
			r.Stop()
		}
	})
	defer check.Stop()
	r.run()
}

// requireIdle checks that the loop sleeps through to its next timer.
func (r *rig) requireIdle() {
	r.t.Helper()
	before := r.Stats().Iterations
	r.SetTimeout(5*time.Millisecond, r.Stop)
	r.run()
	require.LessOrEqual(r.t, r.Stats().Iterations-before, uint64(3))
}

func (r *rig) takeReported() []error {
	reported := r.reported
	r.reported = nil
	return reported
}

// sendTo sends datagrams from the peer.
func (r *rig) sendTo(c *Conn, datagrams ...string) {
	for _, d := range datagrams {
		_, err := r.peer.WriteTo([]byte(d), &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1), Port: c.local.Port})
		require.NoError(r.t, err)
	}
}

// expect checks the next datagrams that the peer receives.
func (r *rig) expect(datagrams ...string) {
	r.t.Helper()
	buf := make([]byte, largestPacket)
	for _, want := range datagrams {
		n, _, err := r.peer.ReadFrom(buf)
		require.NoError(r.t, err)
		require.Equal(r.t, want, string(buf[:n]))
	}
}

// write sends datagrams to the peer, from one buffer that it reuses.
func (r *rig) write(c *Conn, datagrams ...string) {
	r.t.Helper()
	var buf []byte
	for _, d := range datagrams {
		buf = append(buf[:0], d...)
		n, err := c.WriteTo(buf, r.peerAddr)
		require.NoError(r.t, err)
		require.Equal(r.t, len(d), n)
	}
}

// A tappedSocket shows each batch to a test before the kernel gets it, which it does only if the result is nil.
// Loopback never pushes back, so tests have to.
type tappedSocket struct {
	seam.PacketSocket
	beforeSend func([]seam.Datagram) error
}

func (s tappedSocket) Send(batch []seam.Datagram) (int, error) {
	if err := s.beforeSend(batch); err != nil {
		return 0, err
	}
	return s.PacketSocket.Send(batch)
}

func tap(c *Conn, beforeSend func([]seam.Datagram) error) (untap func()) {
	socket := c.socket
	c.socket = tappedSocket{socket, beforeSend}
	return func() { c.socket = socket }
}

// jam makes the kernel answer c's sends with errno, until unjam.
func jam(c *Conn, errno error) (unjam func()) {
	return tap(c, func([]seam.Datagram) error { return errno })
}
