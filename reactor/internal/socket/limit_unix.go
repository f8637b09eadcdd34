//go:build unix

package socket

import (
	"math"

	"golang.org/x/sys/unix"
)

// DescriptorLimit returns how many descriptors the process may have open.
func DescriptorLimit() int {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxInt32
	}
	return int(min(limit.Cur, math.MaxInt32))
}
