package reactor

import (
	"cmp"
	"errors"
	"os"

	"github.com/evloop/evloop/poller"
	"github.com/evloop/evloop/reactor/internal/seam"
)

// fileNetwork is the network of an adopted file's addresses. Their text is its name.
const fileNetwork = "file"

// AdoptFile serves a pipe, FIFO, terminal or regular file as a connection, such as [os.Stdin], whichever of
// those it is. The loop takes a duplicate of the descriptor, so the caller may close f at once, and must
// close it for the reader of a pipe to see the end. A nil cfg means the defaults.
//
// Without TLS the connection is open already, so it can be written and closed straight away. OnOpen comes
// when the running callback has returned, unless that has closed it. If the error is not nil, h gets no call.
//
// The mode of f is never changed. If it is not non-blocking, or cannot be polled, its reads and writes run on
// goroutines, so the loop does not wait for them. A file that can only be read closes by itself after OnEOF.
// One that can only be written gives no OnEOF until [Conn.CloseWrite]; standard output and standard error
// count as such. [Conn.Close] does not wait for the input to end, and [Conn.Abort] looks like a plain end
// to the reader of a pipe.
//
// On Windows and on virtual time it returns [errors.ErrUnsupported].
func (l *Loop) AdoptFile(f *os.File, h Handler, cfg *AdoptConfig) (*Conn, error) {
	l.check("Loop.AdoptFile")
	if f == nil {
		return nil, os.ErrInvalid
	}
	config := orZero(cfg)
	fd, writable, err := l.registerFile(f, &config)
	if err != nil {
		return nil, &os.PathError{Op: "adopt", Path: f.Name(), Err: err}
	}
	o := &origin{loop: l, config: config.withDefaults(), network: fileNetwork, dialed: config.Dialed, adopted: true, readOnly: !writable}
	c := o.newConn(orBaseHandler(h))
	c.attach(fd)
	addr := givenAddr{fileNetwork, f.Name()}
	c.more().local, c.more().remote = addr, addr
	if config.TLS != nil {
		c.schedule()
	} else {
		c.becomeOpen()
		c.replaceHandler(h, reopen)
	}
	return c, nil
}

func (l *Loop) registerFile(f *os.File, config *AdoptConfig) (fd int, writable bool, err error) {
	files, ok := l.driver.(seam.Files)
	if !ok {
		return -1, false, errors.ErrUnsupported
	}
	if err := cmp.Or(l.refusal(), checkTLS(config.TLS, config.Dialed)); err != nil {
		return -1, false, err
	}
	l.busiest = l.driver
	if fd, writable, err = files.AdoptFile(f, l.spawn); err != nil {
		return -1, false, err
	}
	if err := l.register(fd, nil, poller.Read); err != nil {
		l.driver.CloseSocket(fd, false)
		return -1, false, err
	}
	return fd, writable, nil
}

// endsWithInput reports whether c is a file that has no use once it has been read.
// A Pipe still needs it, until the other side has ended too.
func (c *Conn) endsWithInput() bool {
	_, piped := c.handler.(*pipeEnd)
	return c.readOnly && !piped
}
