package seam

import "os"

// Files is what a Driver also implements if it can serve files as it does sockets.
type Files interface {
	// AdoptFile returns a duplicate of f that the calls of Readiness and Sockets accept. It leaves the mode of f
	// as it is. What would block runs on goroutines that spawn starts. After an EAGAIN, the next Send or
	// SendBuffers must begin with the same bytes.
	AdoptFile(f *os.File, spawn func(func())) (fd int, writable bool, err error)
}
