package socket

import (
	"errors"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/windows"
)

const (
	errRefused = winsockError(windows.WSAECONNREFUSED)
	errReset   = winsockError(windows.WSAECONNRESET)
)

// posixNames gives Winsock's errors the values that package syscall invents for POSIX's on Windows.
var posixNames = map[syscall.Errno]syscall.Errno{
	windows.WSAEACCES:             syscall.EACCES,
	windows.WSAEADDRINUSE:         syscall.EADDRINUSE,
	windows.WSAEADDRNOTAVAIL:      syscall.EADDRNOTAVAIL,
	windows.WSAEAFNOSUPPORT:       syscall.EAFNOSUPPORT,
	windows.WSAECONNABORTED:       syscall.ECONNRESET, // how an open connection reports that our send met a reset
	windows.WSAECONNREFUSED:       syscall.ECONNREFUSED,
	windows.WSAECONNRESET:         syscall.ECONNRESET,
	windows.WSAEHOSTDOWN:          syscall.EHOSTDOWN,
	windows.WSAEHOSTUNREACH:       syscall.EHOSTUNREACH,
	windows.WSAEINVAL:             syscall.EINVAL,
	windows.WSAEISCONN:            syscall.EISCONN,
	windows.WSAEMFILE:             syscall.EMFILE,
	windows.WSAEMSGSIZE:           syscall.EMSGSIZE,
	windows.WSAENETDOWN:           syscall.ENETDOWN,
	windows.WSAENETRESET:          syscall.ENETRESET,
	windows.WSAENETUNREACH:        syscall.ENETUNREACH,
	windows.WSAENOBUFS:            syscall.ENOBUFS,
	windows.WSAENOPROTOOPT:        syscall.ENOPROTOOPT,
	windows.WSAENOTCONN:           syscall.ENOTCONN,
	windows.WSAENOTSOCK:           syscall.ENOTSOCK,
	windows.WSAEOPNOTSUPP:         syscall.EOPNOTSUPP,
	windows.WSAESHUTDOWN:          syscall.EPIPE,
	windows.WSAETIMEDOUT:          syscall.ETIMEDOUT,
	windows.ERROR_NETNAME_DELETED: syscall.ECONNRESET, // how an overlapped call of package net may report a reset
}

// A winsockError matches Winsock's number, as the errors of package net do, and also its POSIX
// name, whose text it has, so that the loop and its users need no second spelling for Windows.
type winsockError syscall.Errno

func (e winsockError) Error() string   { return posixNames[syscall.Errno(e)].Error() }
func (e winsockError) Unwrap() error   { return syscall.Errno(e) }
func (e winsockError) Timeout() bool   { return posixNames[syscall.Errno(e)].Timeout() }
func (e winsockError) Temporary() bool { return posixNames[syscall.Errno(e)].Temporary() }

func (e winsockError) Is(target error) bool { return errors.Is(posixNames[syscall.Errno(e)], target) }

// translate gives the error of a Winsock call the form that package seam promises.
func translate(err error) error {
	errno, _ := err.(syscall.Errno) //nolint:errorlint // the calls return it bare
	if errno == windows.WSAEWOULDBLOCK {
		return syscall.EAGAIN
	}
	if _, named := posixNames[errno]; named {
		return winsockError(errno)
	}
	return err
}

// Portable returns an error of package net that also matches the POSIX name of its cause, such as
// syscall.ECONNRESET. That takes work only on Windows.
func Portable(err error) error {
	switch err := err.(type) { //nolint:errorlint // it rebuilds the chain, link by link
	case *net.OpError:
		portable := *err
		portable.Err = Portable(err.Err)
		return &portable
	case *os.SyscallError:
		return os.NewSyscallError(err.Syscall, Portable(err.Err))
	}
	return translate(err)
}
