//go:build !linux && !darwin

package socket

// LimitUnsent does nothing, as this system has no TCP_NOTSENT_LOWAT.
func LimitUnsent(fd uintptr, size int) {}
