package disk

import (
	"io/fs"
	"syscall"
	"time"
)

func inodeOf(info fs.FileInfo) inode {
	return inode{changed: time.Unix(0, info.Sys().(*syscall.Win32FileAttributeData).CreationTime.Nanoseconds())}
}
