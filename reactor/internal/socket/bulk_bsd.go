//go:build darwin || dragonfly || freebsd

package socket

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

// bulk has sendfile alone here. These systems cannot splice, and do not say whether
// a read would wait for the disk, so every step of a file is made off the loop.
type bulk struct{ *Driver }

func (*bulk) ReadCached(syscall.RawConn, []byte, int64) int { return 0 }
func (*bulk) Cached(syscall.RawConn, int64, int) bool       { return false }
func (*bulk) WatchUnsent(int, bool) bool                    { return false }
func (*bulk) SpliceIn(int, int) (int, error)                { return 0, nil }
func (*bulk) SpliceOut(int, int) (int, error)               { return 0, errors.ErrUnsupported }
func (*bulk) ReadSpliced([]byte) int                        { return 0 }
func (*bulk) FreePipe()                                     {}

func (b *bulk) SendBeforeFile(fd int, p []byte) (int, error) { return b.Send(fd, p) }

var sendfileFromMemory = unix.Sendfile
