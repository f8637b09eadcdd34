package socket

import (
	"net/netip"
	"runtime"
)

// A kernel is the socket calls whose answers differ from one system to the next. The Driver
// makes them through this interface, so that tests on Linux can answer as the other systems do.
type kernel interface {
	// accept returns a non-blocking socket that no child process inherits.
	accept(listener int) (fd int, peer netip.AddrPort, err error)
	option(fd int, o option) (int, error)
	setOption(fd int, o option, value int) error
	peerName(fd int) (sockaddr, error)
	// takeError returns the socket's error and clears it. It is nil for what is no socket.
	takeError(fd int) error
	// sendQueue returns how many sent bytes the peer has not acknowledged, if the system tells.
	sendQueue(fd int) (n int, known bool)
	// tcpClosed reports whether the connection is in TCP's state CLOSED. Only macOS is asked.
	tcpClosed(fd int) bool
	shutdownWrite(fd int) error
	close(fd int)
}

// system is the real kernel. Each system's files have its methods.
type system struct{}

func (system) close(fd int) { closeSocket(fd) }

// A manner is what the Driver has to make up for on one system.
type manner struct {
	// resetDropsOutput: a reset empties the send queue, which then looks like a delivery.
	resetDropsOutput bool
	// lateResetIsSilent: a reset that comes after both FINs sets no error.
	lateResetIsSilent bool
	// failedAcceptDropsClient: with no descriptor left, accept closes the client that it could not return.
	failedAcceptDropsClient bool
}

func mannerOf(goos string) manner {
	mac := goos == "darwin" || goos == "ios"
	linux := goos == "linux" || goos == "android"
	return manner{resetDropsOutput: !linux, lateResetIsSilent: mac, failedAcceptDropsClient: mac}
}

// A platform is a kernel and its manner.
type platform struct {
	kernel kernel
	manner manner
}

// host is what NewDriver uses. Only the stand-in for other systems replaces it.
var host = platform{system{}, mannerOf(runtime.GOOS)}
