package socket

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/evloop/evloop/reactor/internal/seam"
)

// Listen implements seam.Sockets. Package net knows each kernel's rules for dual-stack
// sockets, rebinding and the backlog, so it makes the socket and we keep a duplicate.
func (d *Driver) Listen(network, addr string, opts *seam.SocketOptions) (int, net.Addr, error) {
	if network == "unix" {
		if err := checkUnixPath(addr); err != nil {
			return -1, nil, &net.OpError{Op: "listen", Net: network, Addr: &net.UnixAddr{Name: addr, Net: network}, Err: err}
		}
	}
	config := net.ListenConfig{Control: func(network, address string, c syscall.RawConn) error {
		return d.prepare(c, network, address, opts)
	}}
	config.SetMultipathTCP(false) // it costs every connection time, and takes fewer options
	ln, err := config.Listen(context.Background(), network, addr)
	if err != nil {
		return -1, nil, Portable(err)
	}
	defer ln.Close()

	fd, err := duplicate(ln.(syscall.Conn))
	if err != nil {
		return -1, nil, &net.OpError{Op: "listen", Net: network, Addr: ln.Addr(), Err: err}
	}
	made := d.newListener(fd, network != "unix", opts)
	if opts.Control != nil {
		d.expose(fd)
		made.lingers = lingers(fd)
	}
	if ln, ok := ln.(*net.UnixListener); ok {
		ln.SetUnlinkOnClose(false)
		made.file = noteSocketFile(addr)
	}
	return fd, ln.Addr(), nil
}

// isAbstract reports whether a Unix socket of that name has no file.
func isAbstract(path string) bool {
	return (runtime.GOOS == "linux" || runtime.GOOS == "windows") && path != "" && (path[0] == '@' || path[0] == 0)
}

func checkUnixPath(path string) error {
	longest := len(syscall.RawSockaddrUnix{}.Path)
	if !isAbstract(path) {
		longest-- // for the zero byte that ends a file's name
	}
	if len(path) > longest {
		return fmt.Errorf("the path has %d bytes, and at most %d fit: %w", len(path), longest, syscall.EINVAL)
	}
	return nil
}

// CloseListener implements seam.Sockets.
func (d *Driver) CloseListener(fd int) {
	// First, while the socket still keeps the file's inode from being reused.
	d.listeners[fd].file.remove()
	delete(d.listeners, fd)
	d.release(fd)
}

// A socketFile is the file that binding a Unix socket made. An abstract socket has none.
type socketFile struct {
	path string
	info os.FileInfo
}

func noteSocketFile(name string) socketFile {
	path, err := filepath.Abs(name)
	if err != nil || isAbstract(name) {
		return socketFile{}
	}
	info, err := os.Lstat(path)
	// On Windows, comparing is also what makes info note which file it is about.
	if err != nil || info.Mode().Type() != os.ModeSocket || !os.SameFile(info, info) {
		return socketFile{}
	}
	return socketFile{path, info}
}

// remove leaves the path alone if it now names another file, such as a successor's socket.
func (f socketFile) remove() {
	if f.info == nil {
		return
	}
	if now, err := os.Lstat(f.path); err == nil && os.SameFile(f.info, now) {
		_ = os.Remove(f.path)
	}
}
