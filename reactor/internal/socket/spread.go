package socket

import (
	"cmp"
	"net"
	"runtime"
	"strings"
	"syscall"

	"github.com/evloop/evloop/reactor/internal/seam"
)

// Detach implements seam.Sockets. A descriptor belongs to the whole process, so there is nothing to do.
func (*Driver) Detach(fd int) seam.Detached { return detached(fd) }

type detached int

func (fd detached) AttachTo(seam.Driver) int { return int(fd) }

// mostSharers is how many sockets FreeBSD spreads over. A further one binds, and gets nothing.
const mostSharers = 256

// Spreads reports whether the kernel would spread the connections of addr over that many listeners.
func Spreads(network, addr string, listeners int) bool {
	return spreadsOn(runtime.GOOS, network, addr, listeners)
}

func spreadsOn(system, network, addr string, listeners int) bool {
	if !strings.HasPrefix(network, "tcp") {
		return false
	}
	switch system {
	case "linux", "dragonfly":
		return true
	case "freebsd": // it leaves a socket for both IP families out of the spreading
		return listeners <= mostSharers && !bothFamilies(network, addr)
	}
	return false // SO_REUSEPORT may allow a second listener, but one gets every connection
}

func bothFamilies(network, addr string) bool {
	host, _, _ := net.SplitHostPort(addr)
	return network == "tcp" && (host == "" || net.ParseIP(host).IsUnspecified())
}

// Spread is a Control function that has the kernel spread a port's connections over this listener and others like it.
// The first of them fails with EADDRINUSE if the port has a listener already, even one that would share. Without
// that, a second copy of a server would start, and quietly take half of the clients.
func Spread(network, address string, c syscall.RawConn, first bool) (err error) {
	controlErr := c.Control(func(fd uintptr) { err = joinSpread(int(fd), network, address, first) })
	return cmp.Or(controlErr, err)
}
