package socket

import (
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/poller"
	"github.com/evloop/evloop/reactor/internal/seam"
	"github.com/evloop/evloop/reactor/internal/socket/sockettest"
)

func TestClientsThatWaitedForAnAdoptionGetTheOptionsOfLaterOnes(t *testing.T) {
	ttl := option{syscall.IPPROTO_IP, syscall.IP_TTL}
	opts := controlled(func(fd int) error { return sockettest.SetOption(fd, ttl.level, ttl.name, 99) })
	opts.NoDelay, opts.KeepAlive, opts.ReadBuffer, opts.WriteBuffer = true, 42*time.Second, 40_000, 50_000
	onEveryPlatform(t, func(t *testing.T, r rig) {
		var config net.ListenConfig
		config.SetMultipathTCP(false)
		ln, err := config.Listen(t.Context(), "tcp", anyPort)
		require.NoError(t, err)
		defer ln.Close()
		const waiting, later = 2, 3
		for range waiting {
			r.dial(ln.Addr())
		}
		listener := r.adoptListener(ln, opts)
		for range later {
			r.dial(ln.Addr())
		}

		for client := range waiting + later {
			fd := r.own(r.accept(listener))
			assert.NotZero(t, r.read(fd, noDelay), "client %d", client)
			assert.NotZero(t, r.read(fd, keepAlive), "client %d", client)
			assert.Equal(t, 99, r.read(fd, ttl), "client %d", client)
			// Linux doubles the size of a buffer, and others round it up to whole segments.
			assert.InDelta(t, 62_000, r.read(fd, readBuffer), 22_000, "client %d", client)
			assert.InDelta(t, 75_000, r.read(fd, writeBuffer), 25_000, "client %d", client)
			for _, name := range keepAliveTimes {
				if seconds, err := r.kernel.option(fd, option{syscall.IPPROTO_TCP, name}); err == nil { // Wine lacks them
					assert.Equal(t, 42, seconds, "client %d", client)
				}
			}
		}
	})
}

func TestListenersControlHasTheLastWordForItsClients(t *testing.T) {
	opts := controlled(func(fd int) error { return sockettest.SetOption(fd, noDelay.level, noDelay.name, 0) })
	opts.NoDelay = true
	onEveryPlatform(t, func(t *testing.T, r rig) {
		listener, addr := r.listen("tcp", anyPort, opts)
		r.dial(addr)
		assert.Zero(t, r.read(r.own(r.accept(listener)), noDelay))
	})
}

// counting is a kernel that counts the calls about options.
type counting struct {
	kernel
	calls int
}

func (c *counting) option(fd int, o option) (int, error) {
	c.calls++
	return c.kernel.option(fd, o)
}

func TestOptionsThatAreInheritedCostOnlyTheFirstClientACall(t *testing.T) {
	sockettest.SkipUnlessLinux(t, "other kernels pass on fewer options")
	kernel := &counting{kernel: system{}}
	r := newRig(t, platform{kernel: kernel})
	listener, addr := r.listen("tcp", anyPort, &seam.SocketOptions{NoDelay: true, KeepAlive: time.Minute, ReadBuffer: 1 << 16})
	for range 2 {
		kernel.calls = 0
		r.dial(addr)
		r.own(r.accept(listener))
	}
	assert.Zero(t, kernel.calls)
}

func TestListenerThatWasMadeBlockingCannotBlockUs(t *testing.T) {
	for name, open := range map[string]func(rig) (int, net.Addr){
		"adopted": func(r rig) (int, net.Addr) {
			ln := r.foreignListener("tcp", anyPort)
			return r.adoptListener(ln, new(seam.SocketOptions)), ln.Addr()
		},
		"seen by Control": func(r rig) (int, net.Addr) {
			return r.listen("tcp", anyPort, controlled(func(int) error { return nil }))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, host)
			listener, addr := open(r)
			require.NoError(t, sockettest.SetBlocking(listener))
			r.promptly(func() {
				_, _, err := r.Accept(listener, nil)
				assert.ErrorIs(t, err, syscall.EAGAIN)
			})
			r.dial(addr)
			fd := r.own(r.accept(listener))
			r.promptly(func() {
				_, err := sockettest.Read(fd, make([]byte, 1))
				assert.ErrorIs(t, Portable(err), syscall.EAGAIN, "a client must not inherit the blocking mode")
			})
		})
	}
}

func TestNoClientIsDroppedAtTheDescriptorLimit(t *testing.T) {
	const inChild = "SOCKET_TEST_OWN_PROCESS"
	if os.Getenv(inChild) == "" {
		sockettest.SkipOnWindows(t, "Windows has no limit on descriptors")
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), inChild+"=1", "GORACE=atexit_sleep_ms=0")
		output, err := child.CombinedOutput()
		require.NoError(t, err, "%s", output)
		return
	}
	onEveryPlatform(t, func(t *testing.T, r rig) {
		listener, addr := r.listen("tcp", anyPort, new(seam.SocketOptions))
		_, err := io.WriteString(r.dial(addr), "patient")
		require.NoError(t, err)
		r.await(listener, poller.Read)

		sockettest.LimitDescriptors(t, 3)
		_, _, err = r.Accept(listener, nil)
		sockettest.LimitDescriptors(t, 128)
		require.ErrorIs(t, err, syscall.EMFILE)
		r.expect(r.own(r.accept(listener)), "patient")
	})
}

func TestConnectionWhosePeerHasGoneCanBeAdopted(t *testing.T) {
	inSocketDir(t)
	onEveryPlatform(t, func(t *testing.T, r rig) {
		for network, addr := range map[string]string{"tcp": anyPort, "unix": "s"} {
			ln := r.foreignListener(network, addr)
			peer := r.dial(ln.Addr())
			original, err := ln.Accept()
			require.NoError(t, err)
			defer original.Close()
			require.NoError(t, original.(interface{ CloseWrite() error }).CloseWrite())
			_, err = io.WriteString(peer, "request")
			require.NoError(t, err)
			require.NoError(t, peer.Close())

			fd, err := r.Adopt(original.(syscall.Conn), &seam.SocketOptions{NoDelay: true, ReadBuffer: 1 << 16})
			require.NoError(t, err, network)
			r.expect(r.own(fd), "request")
		}
	})
}

func TestUnixPeerKeepsItsName(t *testing.T) {
	inSocketDir(t)
	r := newRig(t, host)
	listener, addr := r.listen("unix", "server", new(seam.SocketOptions))
	named, err := net.DialUnix("unix", &net.UnixAddr{Name: "client", Net: "unix"}, addr.(*net.UnixAddr))
	require.NoError(t, err)
	defer named.Close()
	r.dial(addr)
	for _, want := range []string{"client", ""} {
		local, remote := r.Addrs(r.own(r.accept(listener)))
		assert.Equal(t, "server", local.String())
		assert.Equal(t, want, remote.String())
	}
}

func TestAbstractNameMayFillTheAddress(t *testing.T) {
	sockettest.SkipUnlessLinux(t, "only Linux has abstract names")
	r := newRig(t, host)
	unique := "@" + r.foreignListener("tcp", anyPort).Addr().String()
	name := unique + strings.Repeat("x", 108-len(unique))
	listener, addr := r.listen("unix", name, new(seam.SocketOptions))
	fd, err := r.Connect(addr, new(seam.SocketOptions))
	require.NoError(t, err)
	_, remote := r.Addrs(r.own(fd))
	assert.Equal(t, name, remote.String())
	r.own(r.accept(listener))

	_, _, err = r.Listen("unix", name+"x", new(seam.SocketOptions))
	assert.ErrorContains(t, err, "has 109 bytes, and at most 108 fit")
	_, _, err = r.Listen("unix", name[1:]+"x", new(seam.SocketOptions))
	assert.ErrorContains(t, err, "has 108 bytes, and at most 107 fit")
}
