//go:build darwin || openbsd

package socket

import "golang.org/x/sys/unix"

// These two systems take system calls only from the C library.

// vectorsOnStack is the most buffers for which unix.Writev allocates nothing.
const vectorsOnStack = 8

// writev leaves an error that follows some progress for the next call to meet.
func writev(fd int, buffers [][]byte) (sent int, err error) {
	for offered := 0; len(buffers) > 0 && sent == offered; {
		group := buffers[:min(len(buffers), vectorsOnStack)]
		buffers = buffers[len(group):]
		for _, b := range group {
			offered += len(b)
		}
		n, err := unix.Writev(fd, group)
		if err != nil && sent == 0 {
			return 0, err
		}
		sent += max(n, 0)
	}
	return sent, nil
}
