package reactor

import (
	"errors"
	"syscall"
)

// AbortUnlessQuiet is for a kept connection that is about to be used again, and whose peer should have nothing to
// say. It looks at the socket now, without waiting for the next turn. If the peer has sent anything or has closed,
// it aborts the connection. It reports whether the connection is still open. It costs one system call.
func (c *Conn) AbortUnlessQuiet() bool {
	c.loop.check("Conn.AbortUnlessQuiet")
	if c.state != open {
		return false
	}
	_, err := c.loop.driver.Recv(int(c.fd), c.more().stray[:])
	if errors.Is(err, syscall.EAGAIN) && c.in.Len() == 0 {
		return true
	}
	c.Abort(nil)
	return false
}
