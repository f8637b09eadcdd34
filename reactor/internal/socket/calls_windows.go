package socket

import (
	"errors"
	"net/netip"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/evloop/evloop/reactor/internal/seam"
)

// A descriptor here is a socket's handle. The sockets are non-blocking, and no call is overlapped.

type (
	sockaddr      = windows.Sockaddr
	sockaddrInet4 = windows.SockaddrInet4
	sockaddrInet6 = windows.SockaddrInet6
	sockaddrUnix  = windows.SockaddrUnix
)

const (
	// largestSend keeps back-pressure alive: while a socket has any room, Windows takes a send of any size whole.
	largestSend = 256 << 10

	socketFlags = windows.WSA_FLAG_OVERLAPPED | windows.WSA_FLAG_NO_HANDLE_INHERIT
)

// What x/sys does not name, from winsock2.h.
var (
	socketType  = option{windows.SOL_SOCKET, 0x1008} // SO_TYPE
	socketError = option{windows.SOL_SOCKET, 0x1007} // SO_ERROR

	winsock         = windows.NewLazySystemDLL("ws2_32.dll")
	procAccept      = winsock.NewProc("accept")
	procIoctlsocket = winsock.NewProc("ioctlsocket")
	procPoll        = winsock.NewProc("WSAPoll")
	procSelect      = winsock.NewProc("select")
)

var keepAliveTimes = []int{windows.TCP_KEEPIDLE, windows.TCP_KEEPINTVL}

// tunables are the other options that a listener's Control may set for its clients to inherit.
var tunables = []option{{windows.IPPROTO_TCP, windows.TCP_KEEPCNT}, {windows.IPPROTO_IP, windows.IP_TTL}}

func vector(p []byte) windows.WSABuf {
	return windows.WSABuf{Len: uint32(len(p)), Buf: unsafe.SliceData(p)}
}

func result(n uint32, err error) (int, error) {
	if err != nil {
		return 0, translate(err)
	}
	return int(n), nil
}

func recv(fd int, p []byte) (int, error) {
	n, err := recvWith(fd, p, 0)
	raceReceived()
	if n == 0 && err == nil && aborted(fd) { // Wine gives a reset as the end of the input
		return 0, errReset
	}
	return n, err
}

func recvWith(fd int, p []byte, flags uint32) (int, error) {
	var n uint32
	into := vector(p)
	err := windows.WSARecv(windows.Handle(fd), &into, 1, &n, &flags, nil, nil)
	return result(n, err)
}

func send(fd int, p []byte) (int, error) { return sendBuffers(fd, [][]byte{p}) }

func sendBuffers(fd int, buffers [][]byte) (int, error) {
	var vectors [seam.MaxBuffers]windows.WSABuf
	var count, n uint32
	for room := largestSend; int(count) < len(buffers) && room > 0; count++ {
		b := buffers[count]
		vectors[count] = vector(b[:min(len(b), room)])
		room -= len(b)
	}
	raceSending()
	err := windows.WSASend(windows.Handle(fd), &vectors[0], count, &n, 0, nil, nil)
	return result(n, err)
}

// Package syscall tells the race detector that a write happens before the read that receives it,
// and tests of network code rely on that. These two move no bytes, but tell it the same.
func raceSending() {
	if raceDetector {
		_, _ = syscall.Write(syscall.InvalidHandle, nil)
	}
}

func raceReceived() {
	if raceDetector {
		_, _ = syscall.Read(syscall.InvalidHandle, nil)
	}
}

func (system) accept(listener int) (int, netip.AddrPort, error) {
	var name windows.RawSockaddrAny
	size := int32(unsafe.Sizeof(name))
	handle, _, errno := syscall.SyscallN(procAccept.Addr(),
		uintptr(listener), uintptr(unsafe.Pointer(&name)), uintptr(unsafe.Pointer(&size)))
	switch {
	case windows.Handle(handle) != windows.InvalidHandle:
	case errno == windows.WSAECONNRESET || errno == windows.WSAECONNABORTED || errno == windows.WSAENOTCONN:
		return -1, netip.AddrPort{}, syscall.ECONNABORTED // the client left while it waited
	default:
		return -1, netip.AddrPort{}, translate(errno)
	}
	// It is non-blocking like its listener. The flag for child processes is the handle's, and not inherited.
	_ = windows.SetHandleInformation(windows.Handle(handle), windows.HANDLE_FLAG_INHERIT, 0)
	peer, _ := name.Sockaddr()
	return int(handle), toAddrPort(peer), nil
}

func (system) option(fd int, o option) (int, error) {
	value, err := windows.GetsockoptInt(windows.Handle(fd), o.level, o.name)
	return value, translate(err)
}

func (system) setOption(fd int, o option, value int) error {
	return translate(windows.SetsockoptInt(windows.Handle(fd), o.level, o.name, value))
}

// takeError needs more than SO_ERROR, which tells of a failed connect, but not of a reset.
func (s system) takeError(fd int) error {
	if code, err := s.option(fd, socketError); err == nil && code != 0 {
		return translate(syscall.Errno(code))
	}
	if !aborted(fd) {
		return nil
	}
	if _, err := recvWith(fd, make([]byte, 1), windows.MSG_PEEK); err != nil && !errors.Is(err, syscall.EAGAIN) {
		return err // such as a timeout
	}
	return errReset
}

// aborted reports whether the connection has ended with an error.
func aborted(fd int) bool {
	const failed, readable = 0x1, 0x100 // POLLERR and POLLRDNORM
	state := struct {
		fd           int
		asked, found int16
	}{fd: fd, asked: readable}
	n, _, _ := syscall.SyscallN(procPoll.Addr(), uintptr(unsafe.Pointer(&state)), 1, 0)
	return int32(n) == 1 && state.found&failed != 0
}

func (system) sendQueue(int) (int, bool) { return 0, false }
func (system) tcpClosed(int) bool        { return false }

func (system) shutdownWrite(fd int) error {
	return translate(windows.Shutdown(windows.Handle(fd), windows.SHUT_WR))
}

func (system) peerName(fd int) (sockaddr, error) { return windows.Getpeername(windows.Handle(fd)) }

func localName(fd int) (sockaddr, error) { return windows.Getsockname(windows.Handle(fd)) }

func setNonblocking(fd int) error {
	const fionbio = 0x8004667e
	on := uint32(1)
	failed, _, errno := syscall.SyscallN(procIoctlsocket.Addr(), uintptr(fd), fionbio, uintptr(unsafe.Pointer(&on)))
	if int32(failed) != 0 {
		return translate(errno)
	}
	return nil
}

func newStreamSocket(family int) (int, error) { return newSocket(family, windows.SOCK_STREAM) }

func newSocket(family int, kind int32) (int, error) {
	handle, err := windows.WSASocket(int32(family), kind, 0, nil, 0, socketFlags)
	if err != nil {
		return -1, translate(err)
	}
	if err := setNonblocking(int(handle)); err != nil {
		closeSocket(int(handle))
		return -1, err
	}
	return int(handle), nil
}

// duplicateSocket leaves the socket on package net's completion port, to which only overlapped calls report.
func duplicateSocket(fd int) (int, error) {
	const fromInfo = -1
	var info windows.WSAProtocolInfo
	if err := windows.WSADuplicateSocket(windows.Handle(fd), windows.GetCurrentProcessId(), &info); err != nil {
		return -1, translate(err)
	}
	handle, err := windows.WSASocket(fromInfo, fromInfo, fromInfo, &info, 0, socketFlags)
	return int(handle), translate(err)
}

func connect(fd int, to sockaddr) error {
	err := windows.Connect(windows.Handle(fd), to)
	if errors.Is(err, windows.WSAEWOULDBLOCK) {
		return syscall.EINPROGRESS
	}
	return translate(err)
}

// ready reports whether fd is ready for writing, or else for reading, or has failed.
// It uses select, as WSAPoll on older systems misses a connect that fails.
func ready(fd int, write bool) bool {
	type set struct {
		count   uint32
		sockets [1]windows.Handle
	}
	one := set{1, [1]windows.Handle{windows.Handle(fd)}}
	reading, writing, failing := one, set{}, one
	if write {
		writing = one
	}
	var now windows.Timeval
	n, _, _ := syscall.SyscallN(procSelect.Addr(), 0, uintptr(unsafe.Pointer(&reading)),
		uintptr(unsafe.Pointer(&writing)), uintptr(unsafe.Pointer(&failing)), uintptr(unsafe.Pointer(&now)))
	return int32(n) != 0 // if select itself fails, the call that follows decides
}

// lingers reports whether closing fd would wait for its output to be delivered.
func lingers(fd int) bool {
	var linger struct{ on, seconds uint16 }
	size := int32(unsafe.Sizeof(linger))
	err := windows.Getsockopt(windows.Handle(fd), windows.SOL_SOCKET, windows.SO_LINGER, (*byte)(unsafe.Pointer(&linger)), &size)
	return err == nil && linger.on != 0 && linger.seconds != 0
}

// setLinger chooses between the two closes that do not wait: a reset, or delivery in the background.
func setLinger(fd int, reset bool) {
	_ = windows.SetsockoptLinger(windows.Handle(fd), windows.SOL_SOCKET, windows.SO_LINGER, &windows.Linger{Onoff: int32(flag(reset))})
}

// discardNotices has nothing to do, as Windows keeps no queue of errors.
func discardNotices(int) {}

func closeSocket(fd int) { _ = windows.Closesocket(windows.Handle(fd)) }
