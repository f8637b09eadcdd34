package socket

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/netip"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/poller"
	"github.com/evloop/evloop/reactor/internal/seam"
)

func TestServerThatAnswersAndClosesAtOnceWasConnectedTo(t *testing.T) {
	inSocketDir(t)
	onEveryPlatform(t, func(t *testing.T, r rig) {
		ln := r.foreignListener("unix", "s")
		fd, err := r.Connect(ln.Addr(), new(seam.SocketOptions))
		require.NoError(t, err)
		r.own(fd)
		server, err := ln.Accept()
		require.NoError(t, err)
		_, err = io.WriteString(server, "answer")
		require.NoError(t, errors.Join(err, server.Close()))

		r.await(fd, poller.Write)
		require.NoError(t, r.ConnectResult(fd))
		r.expect(fd, "answer")
	})
}

func TestErrorsMatchWhatThoseOfPackageNetMatch(t *testing.T) {
	r := newRig(t, host)
	requireAlike := func(ours, theirs error, posix syscall.Errno) {
		t.Helper()
		errno, ok := errors.AsType[syscall.Errno](theirs)
		require.True(t, ok, "%v", theirs)
		assert.ErrorIs(t, ours, errno)
		assert.ErrorIs(t, ours, posix)
		assert.ErrorIs(t, Portable(theirs), posix)
		assert.ErrorContains(t, ours, posix.Error())
	}
	ln := r.foreignListener("tcp", anyPort)
	_, _, ours := r.Listen("tcp", ln.Addr().String(), new(seam.SocketOptions))
	_, theirs := net.Listen("tcp", ln.Addr().String())
	requireAlike(ours, theirs, syscall.EADDRINUSE)

	require.NoError(t, ln.Close())
	fd, ours := r.Connect(ln.Addr(), new(seam.SocketOptions))
	if ours == nil {
		r.await(r.own(fd), poller.Write)
		ours = r.ConnectResult(fd)
	}
	_, theirs = net.Dial("tcp", ln.Addr().String())
	requireAlike(ours, theirs, syscall.ECONNREFUSED)
}

// oneFamilyResolver gives every name the address ip, and never answers a question about the other family.
func oneFamilyResolver(t *testing.T, ip netip.Addr) *net.Resolver {
	kind := byte(1) // A
	if ip.Is6() {
		kind = 28 // AAAA
	}
	return &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		client, server := net.Pipe()
		go func() {
			// On a stream, a message follows its length. A question is a name, a type and a class.
			const start = 2 + 12
			query := make([]byte, 512)
			n, _ := server.Read(query)
			end := start + slices.Index(query[start:n], 0) + 5
			if !assert.Equal(t, kind, query[end-3], "a question about the wrong family") {
				_ = server.Close()
				return
			}
			reply := slices.Concat(query[2:4], []byte{0x85, 0x80, 0, 1, 0, 1, 0, 0, 0, 0}, query[start:end],
				[]byte{0xc0, 12, 0, kind, 0, 1, 0, 0, 0, 60, 0, byte(ip.BitLen() / 8)}, ip.AsSlice())
			_, _ = server.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(reply))), reply...))
		}()
		return client, nil
	}}
}

func TestLookUpAsksOnlyAboutTheFamilyOfItsNetwork(t *testing.T) {
	r := newRig(t, host)
	for network, want := range map[string]string{"tcp4": "127.0.0.1:80", "tcp6": "[::1]:80"} {
		want := netip.MustParseAddrPort(want)
		got, err := r.Resolve(t.Context(), oneFamilyResolver(t, want.Addr()), network, "backend.test.", "80")
		require.NoError(t, err)
		assert.Equal(t, []netip.AddrPort{want}, got)
	}
	got, err := r.Resolve(t.Context(), oneFamilyResolver(t, netip.IPv6Loopback()), "tcp6", "fe80::1%7", "80")
	require.NoError(t, err)
	assert.Equal(t, []netip.AddrPort{netip.MustParseAddrPort("[fe80::1%7]:80")}, got, "a zone is kept")
}
