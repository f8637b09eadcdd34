package seam

import "os"

// Files is what a Driver also implements if it can serve files as it does sockets.
type Files interface {
	// AdoptFile returns a duplicate of f that the calls of Readiness and Sockets accept. It leaves the mode of f
	// as it is. What would block runs on goroutines that spawn starts. After an EAGAIN, the next Send or
	// SendBuffers must begin with the same bytes.
	AdoptFile(f *os.File, spawn func(func())) (fd int, writable bool, err error)
	// GuardPipe watches the writing end of a pipe that AdoptFile has returned. A pipe has no reset, so its reader
	// takes any close for the end of the input. Unless ShutdownWrite has been called, CloseSocket therefore calls
	// stopReader first, if the pipe still has a reader.
	GuardPipe(fd int, stopReader func()) PipeGuard
}

// A PipeGuard answers questions about a guarded pipe, also after it has been closed.
type PipeGuard interface {
	// Written reports whether anything has been sent.
	Written() bool
	// ReaderExpectsMore reports whether the pipe has a reader, and has not been ended or closed.
	ReaderExpectsMore() bool
}
