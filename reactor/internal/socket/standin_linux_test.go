package socket

import (
	"errors"
	"net/netip"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// standIns answer socket calls as other systems do, over real Linux sockets. The overlay in poller/testdata
// makes this file part of the package, and EVLOOP_STAND_IN then puts one of them under every loop.
var standIns = map[string]platform{
	"freebsd": {freeBSD{}, mannerOf("freebsd")},
	"macos":   {&macOS{}, mannerOf("darwin")},
	"gvisor":  {gVisor{}, mannerOf("linux")},
	"mptcp":   {oldMultipath{}, mannerOf("linux")},
}

func init() {
	if name := os.Getenv("EVLOOP_STAND_IN"); name != "" {
		if host = standIns[name]; host.kernel == nil {
			panic("there is no stand-in named " + name)
		}
	}
}

func tcpState(fd int) uint8 {
	info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO)
	if err != nil {
		return 0
	}
	return info.State
}

// disconnected reports whether fd had a peer, and both directions have ended.
func disconnected(fd int) bool {
	state := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLRDHUP}}
	_, _ = unix.Poll(state, 0)
	return state[0].Revents&(unix.POLLHUP|unix.POLLRDHUP) == unix.POLLHUP|unix.POLLRDHUP
}

// bsd is what FreeBSD and macOS have in common.
type bsd struct{ system }

func (b bsd) peerName(fd int) (sockaddr, error) {
	if disconnected(fd) {
		return nil, unix.ENOTCONN
	}
	return b.system.peerName(fd)
}

func (b bsd) takeError(fd int) error {
	err := b.system.takeError(fd)
	if errors.Is(err, unix.EPIPE) { // Linux's name for a reset after the peer's FIN
		return unix.ECONNRESET
	}
	return err
}

type freeBSD struct{ bsd }

func (f freeBSD) sendQueue(fd int) (int, bool) {
	n, known := f.bsd.sendQueue(fd)
	if f.tcpClosed(fd) {
		return 0, true // a reset drops the send buffer
	}
	return n, known
}

func (f freeBSD) setOption(fd int, o option, value int) error {
	if o.level == unix.IPPROTO_TCP && disconnected(fd) {
		return unix.ECONNRESET
	}
	return f.bsd.setOption(fd, o, value)
}

// close sends a FIN even with input unread, where Linux would send a reset.
func (f freeBSD) close(fd int) {
	unread, _ := unix.IoctlGetInt(fd, unix.SIOCINQ)
	if unread > 0 {
		_, _, _ = unix.Recvfrom(fd, make([]byte, unread), unix.MSG_DONTWAIT)
	}
	f.bsd.close(fd)
}

type macOS struct {
	bsd
	finished sync.Map // the descriptors whose FIN followed the peer's
}

func (m *macOS) shutdownWrite(fd int) error {
	if tcpState(fd) == unix.BPF_TCP_CLOSE_WAIT {
		m.finished.Store(fd, true)
	}
	return m.bsd.shutdownWrite(fd)
}

func (m *macOS) takeError(fd int) error {
	err := m.bsd.takeError(fd)
	if _, late := m.finished.Load(fd); late {
		return nil
	}
	return err
}

func (m *macOS) close(fd int) {
	m.finished.Delete(fd)
	m.bsd.close(fd)
}

func (m *macOS) setOption(fd int, o option, value int) error {
	if disconnected(fd) {
		return unix.EINVAL
	}
	return m.bsd.setOption(fd, o, value)
}

// accept takes the client from the backlog before it finds that there is no descriptor for it.
func (m *macOS) accept(listener int) (int, netip.AddrPort, error) {
	fd, peer, err := m.bsd.accept(listener)
	var limit unix.Rlimit
	if errors.Is(err, unix.EMFILE) && unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) == nil {
		_ = unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: limit.Max, Max: limit.Max})
		if dropped, _, err := m.bsd.accept(listener); err == nil {
			closeSocket(dropped)
		}
		_ = unix.Setrlimit(unix.RLIMIT_NOFILE, &limit)
	}
	return fd, peer, err
}

type gVisor struct{ system }

func (gVisor) sendQueue(int) (int, bool) { return 0, false }

func (g gVisor) accept(listener int) (int, netip.AddrPort, error) {
	fd, peer, err := g.system.accept(listener)
	if err == nil { // keep-alive is not inherited
		_ = g.setOption(fd, keepAlive, 0)
		_ = g.setOption(fd, option{unix.IPPROTO_TCP, unix.TCP_KEEPIDLE}, 7200)
	}
	return fd, peer, err
}

// oldMultipath is Linux before 2024, on which a listener of package net has no keep-alive times.
type oldMultipath struct{ system }

func (oldMultipath) lacks(fd int, o option) bool {
	return tcpState(fd) == unix.BPF_TCP_LISTEN && o.level == unix.IPPROTO_TCP && o.name != unix.TCP_NODELAY
}

func (m oldMultipath) option(fd int, o option) (int, error) {
	if m.lacks(fd, o) {
		return 0, unix.EOPNOTSUPP
	}
	return m.system.option(fd, o)
}

func (m oldMultipath) setOption(fd int, o option, value int) error {
	if m.lacks(fd, o) {
		return unix.EOPNOTSUPP
	}
	return m.system.setOption(fd, o, value)
}
