//go:build unix

package disk

import (
	"io/fs"
	"syscall"
	"time"
)

func inodeOf(info fs.FileInfo) inode {
	s := info.Sys().(*syscall.Stat_t)
	return inode{time.Unix(ctime(s).Unix()), labels{uint64(s.Nlink), s.Uid, s.Gid}} //nolint:unconvert // Its type depends on the system.
}
