//go:build !linux

package disk

import (
	"os"
	"syscall"
)

func cachedStamp(f *os.File, _ syscall.RawConn) (stamp, error) { return currentStamp(f) }
