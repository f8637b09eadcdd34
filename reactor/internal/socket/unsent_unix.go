//go:build linux || darwin

package socket

import "golang.org/x/sys/unix"

// LimitUnsent keeps the kernel from taking more than size bytes that it has not begun to send. What is in flight does
// not count, so a fast, distant peer is not slowed. Only TCP has the option, and a connection works without it, so a
// failure is ignored.
func LimitUnsent(fd uintptr, size int) {
	_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, size)
}
