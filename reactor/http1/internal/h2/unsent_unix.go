//go:build linux || darwin

package h2

import (
	"golang.org/x/sys/unix"

	"github.com/evloop/evloop/reactor"
)

// limitUnsent keeps the kernel from taking megabytes of one reply, behind which all later ones would wait.
// What is in flight does not count, so a fast, distant peer is not slowed. Only TCP has the option, and a
// connection works without it, so a failure is ignored.
func limitUnsent(c *reactor.Conn, size int) {
	if raw, err := c.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, size) })
	}
}
