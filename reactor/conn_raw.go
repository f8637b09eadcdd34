package reactor

import (
	"net"
	"syscall"
)

// SyscallConn gives access to the socket, for options that [ConnConfig] lacks. Only Control works,
// on the loop's goroutine, and it fails with [net.ErrClosed] once the socket has gone.
func (c *Conn) SyscallConn() (syscall.RawConn, error) {
	c.loop.check("Conn.SyscallConn")
	if _, err := c.rawSocket(); err != nil {
		return nil, err
	}
	return rawConn{c}, nil
}

func (c *Conn) rawSocket() (syscall.RawConn, error) {
	switch {
	case c.fd >= 0:
		return c.loop.driver.RawConn(int(c.fd)), nil
	case c.state >= closed:
		return nil, c.opError("raw-control", net.ErrClosed)
	}
	return nil, c.opError("raw-control", syscall.ENOTCONN)
}

// rawConn asks for the socket anew each time, as its number may have gone to another.
type rawConn struct{ conn *Conn }

func (r rawConn) use(fn func(syscall.RawConn) error) error {
	r.conn.loop.check("Conn.SyscallConn")
	raw, err := r.conn.rawSocket()
	if err != nil {
		return err
	}
	return fn(raw)
}

func (r rawConn) Control(fn func(uintptr)) error {
	return r.use(func(raw syscall.RawConn) error { return raw.Control(fn) })
}

func (r rawConn) Read(fn func(uintptr) bool) error {
	return r.use(func(raw syscall.RawConn) error { return raw.Read(fn) })
}

func (r rawConn) Write(fn func(uintptr) bool) error {
	return r.use(func(raw syscall.RawConn) error { return raw.Write(fn) })
}
