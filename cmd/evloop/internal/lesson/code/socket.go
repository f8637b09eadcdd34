package code

import (
	"errors"
	"io"
	"net"
	"time"

	"github.com/evloop/evloop/poller"
	"github.com/evloop/evloop/reactor"
)

// connect gives h one end of a new connection over loopback, and returns the other end.
func connect(l *reactor.Loop, h reactor.Handler) (io.WriteCloser, error) {
	ln, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	defer ln.Close()
	c := new(client)
	if c.Conn, err = net.Dial("tcp", ln.Addr().String()); err != nil {
		return nil, err
	}
	if c.server, err = ln.AcceptTCP(); err != nil {
		return nil, errors.Join(err, c.Conn.Close())
	}
	if _, err := l.AdoptConn(c.server, h, nil); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// A client's Write returns only when the server's end is readable, so every run has the same order.
type client struct {
	net.Conn
	server *net.TCPConn
}

func (c *client) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	if err != nil {
		return n, err
	}
	raw, err := c.server.SyscallConn()
	if err != nil {
		return n, err
	}
	var waitErr error
	err = raw.Control(func(fd uintptr) { waitErr = awaitReadable(int(fd)) })
	return n, errors.Join(err, waitErr)
}

func (c *client) Close() error { return errors.Join(c.Conn.Close(), c.server.Close()) }

func awaitReadable(fd int) error {
	p, err := poller.New()
	if err != nil {
		return err
	}
	defer p.Close()
	if err := p.Add(fd, 0, poller.Read); err != nil {
		return err
	}
	_, err = p.Wait(make([]poller.Event, 1), time.Now().Add(time.Second))
	return errors.Join(err, p.Remove(fd))
}
