package reactor

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"syscall"

	"github.com/evloop/evloop/poller"
)

// AdoptListener is like [Loop.Listen] for a socket that is listening already, such as one from
// [net.FileListener] under socket activation. The loop takes a duplicate of the descriptor, so
// the caller should close ln, and may do so at once. The file of a Unix socket is then left in place.
func (l *Loop) AdoptListener(ln net.Listener, newHandler func() Handler, cfg *ListenConfig) (*Listener, error) {
	l.check("Loop.AdoptListener")
	mustBeFunc("Loop.AdoptListener", newHandler == nil)
	addr := ln.Addr()
	socket, ok := ln.(syscall.Conn)
	if !ok {
		return nil, adoptError(addr, fmt.Errorf("%T has no descriptor: %w", ln, errors.ErrUnsupported))
	}
	adopted, err := l.newListener(addr.Network(), newHandler, orZero(cfg))
	if err != nil {
		return nil, adoptError(addr, err)
	}
	_, adopted.options.Applied = ln.(lentListener)
	adopted.fd, err = l.driver.Adopt(socket, &adopted.options)
	if err != nil {
		return nil, adoptError(addr, err)
	}
	if ln, ok := ln.(*net.UnixListener); ok {
		ln.SetUnlinkOnClose(false)
	}
	adopted.addr, adopted.shared = addr, true
	return adopted.start()
}

// AdoptConn serves a TCP or Unix connection that exists already. OnOpen comes in the next pending phase.
// The loop takes a duplicate of the descriptor, so the caller should close conn, and may do so at once.
// A nil cfg means the defaults. If the error is not nil, h gets no call.
func (l *Loop) AdoptConn(conn net.Conn, h Handler, cfg *AdoptConfig) (*Conn, error) {
	l.check("Loop.AdoptConn")
	config, local := orZero(cfg), conn.LocalAddr()
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return nil, adoptError(local, fmt.Errorf("%T has no descriptor: %w", conn, errors.ErrUnsupported))
	}
	if err := cmp.Or(l.refusal(), checkNetwork(local.Network()), checkTLS(config.TLS, config.Dialed)); err != nil {
		return nil, adoptError(local, err)
	}
	options := config.socketOptions(nil)
	fd, err := l.driver.Adopt(socket, &options)
	if err != nil {
		return nil, adoptError(local, err)
	}
	if err := l.sources.Add(fd, nil, poller.Read); err != nil {
		l.driver.CloseSocket(fd, false)
		return nil, adoptError(local, err)
	}
	o := &origin{loop: l, config: config.withDefaults(), network: local.Network(), dialed: config.Dialed, adopted: true}
	c := o.newConn(orBaseHandler(h))
	c.attach(fd)
	c.more().local, c.more().remote = local, conn.RemoteAddr()
	c.schedule()
	return c, nil
}

func adoptError(addr net.Addr, err error) error {
	return &net.OpError{Op: "adopt", Net: addr.Network(), Addr: addr, Err: err}
}
