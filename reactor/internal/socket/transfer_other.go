//go:build !linux

package socket

// These calls rely on O_NONBLOCK. Winsock has no MSG_DONTWAIT, and macOS ignores it when the send buffer is full.

// Recv implements seam.Sockets.
func (d *Driver) Recv(fd int, p []byte) (int, error) {
	d.keepNonblocking(fd)
	n, err := recv(fd, p)
	if n > 0 {
		return n, nil
	}
	return 0, d.receivedNothing(fd, err)
}

// Send implements seam.Sockets.
func (d *Driver) Send(fd int, p []byte) (int, error) {
	d.keepNonblocking(fd)
	n, err := send(fd, p)
	return d.sent(fd, n, err)
}

// SendBuffers implements seam.Sockets.
func (d *Driver) SendBuffers(fd int, buffers [][]byte) (int, error) {
	d.keepNonblocking(fd)
	n, err := sendBuffers(fd, buffers)
	return d.sent(fd, n, err)
}
