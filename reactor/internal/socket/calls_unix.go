//go:build unix

package socket

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

type (
	sockaddr      = unix.Sockaddr
	sockaddrInet4 = unix.SockaddrInet4
	sockaddrInet6 = unix.SockaddrInet6
	sockaddrUnix  = unix.SockaddrUnix
)

const errRefused = unix.ECONNREFUSED

var socketType = option{unix.SOL_SOCKET, unix.SO_TYPE}

// Portable returns an error of package net that also matches the POSIX name of its cause, such as
// syscall.ECONNRESET. That takes work only on Windows.
func Portable(err error) error { return err }

func (system) option(fd int, o option) (int, error) { return unix.GetsockoptInt(fd, o.level, o.name) }

func (system) setOption(fd int, o option, value int) error {
	return unix.SetsockoptInt(fd, o.level, o.name, value)
}

func (system) takeError(fd int) error {
	if code, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_ERROR); err == nil && code != 0 {
		return syscall.Errno(code)
	}
	return nil
}

func (system) shutdownWrite(fd int) error        { return unix.Shutdown(fd, unix.SHUT_WR) }
func (system) peerName(fd int) (sockaddr, error) { return unix.Getpeername(fd) }

func localName(fd int) (sockaddr, error) { return unix.Getsockname(fd) }
func setNonblocking(fd int) error        { return unix.SetNonblock(fd, true) }

func duplicateSocket(fd int) (int, error) { return unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0) }

func connect(fd int, to sockaddr) error {
	if to, ok := to.(*sockaddrUnix); ok { // x/sys refuses an abstract name of the full length
		return syscall.Connect(fd, &syscall.SockaddrUnix{Name: to.Name})
	}
	return unix.Connect(fd, to)
}

// ready reports whether fd is ready for writing, or else for reading, or has ended.
func ready(fd int, write bool) bool {
	state := [1]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
	if write {
		state[0].Events = unix.POLLIN | unix.POLLOUT // a socket whose peer has closed may be only readable
	}
	for {
		if n, err := unix.Poll(state[:], 0); !errors.Is(err, unix.EINTR) {
			return n != 0 // if poll itself fails, the call that follows decides
		}
	}
}

// lingers reports whether closing fd would wait for its output to be delivered.
func lingers(fd int) bool {
	linger, err := unix.GetsockoptLinger(fd, unix.SOL_SOCKET, unix.SO_LINGER)
	return err == nil && linger.Onoff != 0 && linger.Linger != 0
}

// setLinger chooses between the two closes that do not wait: a reset, or delivery in the background.
func setLinger(fd int, reset bool) {
	_ = unix.SetsockoptLinger(fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: int32(flag(reset))})
}

// Package syscall tells the race detector that a write happens before the read that receives it,
// and tests of network code rely on that. raceSending moves no bytes, but tells it the same.
func raceSending() {
	if raceDetector {
		_, _ = syscall.Write(-1, nil)
	}
}
