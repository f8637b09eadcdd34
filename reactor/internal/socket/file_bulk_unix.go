//go:build unix

package socket

import (
	"errors"
	"syscall"

	"github.com/evloop/evloop/reactor/internal/seam"
)

// BulkDriver leaves adopted files out, since the calls that save a copy would block on them.
func (d *fileDriver) BulkDriver() seam.Bulk {
	if bulk := d.Driver.BulkDriver(); bulk != nil {
		return socketBulk{bulk, d}
	}
	return nil
}

// socketBulk answers for a file in the way that makes the loop copy.
type socketBulk struct {
	seam.Bulk
	driver *fileDriver
}

func (b socketBulk) SendBeforeFile(fd int, p []byte) (int, error) {
	if b.driver.file(fd) != nil {
		return b.driver.Send(fd, p)
	}
	return b.Bulk.SendBeforeFile(fd, p)
}

func (b socketBulk) SendFile(fd int, file syscall.RawConn, offset int64, n int) (int, error) {
	if b.driver.file(fd) != nil {
		return 0, errors.ErrUnsupported
	}
	return b.Bulk.SendFile(fd, file, offset, n)
}

func (b socketBulk) SendFileAside(fd int) (send func(syscall.RawConn, int64, int) (int, error), free func(), err error) {
	if b.driver.file(fd) != nil {
		return nil, nil, errors.ErrUnsupported
	}
	return b.Bulk.SendFileAside(fd)
}

func (b socketBulk) SpliceIn(fd, most int) (int, error) {
	if b.driver.file(fd) != nil {
		return 0, nil
	}
	return b.Bulk.SpliceIn(fd, most)
}

func (b socketBulk) SpliceOut(fd, n int) (int, error) {
	if b.driver.file(fd) != nil {
		return 0, syscall.EAGAIN
	}
	return b.Bulk.SpliceOut(fd, n)
}
