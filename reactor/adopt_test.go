package reactor_test

import (
	"errors"
	"net"
	"runtime"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/internal/socket"
	"github.com/evloop/evloop/reactor/internal/socket/sockettest"
)

func TestAdoptedConnOutlivesItsOriginalAndStaysNonBlocking(t *testing.T) {
	r := onKernel(t)
	remote := r.remote()
	client, original := r.connect(remote.Addr()), r.accept(remote)
	p := echo()
	c, err := r.AdoptConn(original, p, nil)
	require.NoError(t, err)
	assert.Empty(t, p.events, "the callback ran inside AdoptConn")
	_, err = c.WriteString("early ")
	require.NoError(t, err)
	require.NoError(t, original.Close())
	runtime.GC()

	r.send(client, "ping")
	r.expect(client, "early ping")
	_, err = sockettest.Read(descriptorOf(t, c), make([]byte, 1))
	assert.ErrorIs(t, socket.Portable(err), syscall.EAGAIN)
	assert.Equal(t, client.LocalAddr().String(), c.RemoteAddr().String())
	assert.Same(t, r.Loop, c.Loop())
}

func TestClosingAnAdoptedConnSendsFINThoughTheOriginalIsOpen(t *testing.T) {
	r := onKernel(t)
	remote := r.remote()
	client := r.connect(remote.Addr())
	_, err := r.AdoptConn(r.accept(remote), echo(), nil)
	require.NoError(t, err)
	r.send(client, "ping")
	require.NoError(t, client.CloseWrite())
	r.expectEnd(client, "ping")
}

func TestAdoptedListenerOutlivesItsOriginal(t *testing.T) {
	for network, addr := range map[string]string{"tcp": "127.0.0.1:0", "unix": socketPath(t)} {
		r := onKernel(t)
		original, err := net.Listen(network, addr)
		require.NoError(t, err)
		ln, err := r.AdoptListener(original, newEcho, nil)
		require.NoError(t, err)
		require.NoError(t, original.Close())
		runtime.GC()
		r.requireEcho(ln.Addr())
	}
}

func TestAdoptRefusesWhatIsNotAnOpenStreamSocket(t *testing.T) {
	r := onKernel(t)
	inMemory, _ := net.Pipe()
	_, err := r.AdoptConn(inMemory, nil, nil)
	require.ErrorIs(t, err, errors.ErrUnsupported)

	remote := r.remote()
	_, err = r.AdoptListener(struct{ net.Listener }{remote}, newEcho, nil)
	require.ErrorIs(t, err, errors.ErrUnsupported)

	datagrams, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	defer datagrams.Close()
	_, err = r.AdoptConn(datagrams, nil, nil)
	require.ErrorContains(t, err, "unknown network udp")

	closed := r.connect(remote.Addr())
	require.NoError(t, errors.Join(closed.Close(), remote.Close()))
	_, err = r.AdoptConn(closed, nil, nil)
	require.ErrorIs(t, err, net.ErrClosed)
	_, err = r.AdoptListener(remote, newEcho, nil)
	require.ErrorIs(t, err, net.ErrClosed)

	require.NoError(t, r.Close())
	_, err = r.AdoptListener(r.remote(), newEcho, nil)
	require.ErrorIs(t, err, reactor.ErrClosed)
}
