package reactor

import (
	"cmp"
	"errors"
	"os"

	"github.com/evloop/evloop/poller"
	"github.com/evloop/evloop/reactor/internal/netaddr"
	"github.com/evloop/evloop/reactor/internal/seam"
)

// fileNetwork is the network of an adopted file's addresses. Their text is its name.
const fileNetwork = "file"

// AdoptFile serves a pipe, FIFO, terminal or regular file as a connection. It works on [os.Stdin], whichever
// of those that is. The loop uses a duplicate of the descriptor, so the caller may close f at once, and must
// close it before the reader of a pipe can see the end. A nil cfg means the defaults.
//
// Without TLS the connection is already open, so it can be written and closed straight away. OnOpen comes
// when the running callback has returned, unless that callback closed it. If the error is not nil, h is never called.
//
// The mode of f is never changed. If f is blocking, or cannot be polled, its reads and writes run on
// goroutines, so the loop does not wait for them.
//
// An input, which is a file that can only be read, closes by itself after OnEOF. An output stays open until
// you close it, and gives no OnEOF before [Conn.CloseWrite]. These are outputs:
//
//   - a file that can only be written;
//   - standard output and standard error;
//   - a regular file that is open both ways, if it has nothing left to read (as from [os.Create]), was opened
//     with O_APPEND, or has been written through this connection. What it held when it was adopted is still read.
//
// [Conn.Close] does not wait for the input to end. A pipe has no reset, so its reader cannot tell
// [Conn.Abort] from a normal end. Package process therefore kills a child whose input is aborted.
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
	addr := netaddr.Given{Net: fileNetwork, Text: f.Name()}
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
	fd, writable, err = files.AdoptFile(f, l.spawn)
	if err != nil {
		return -1, false, err
	}
	if err := l.sources.Add(fd, nil, poller.Read); err != nil {
		l.driver.CloseSocket(fd, false)
		return -1, false, err
	}
	return fd, writable, nil
}

// endsWithInput reports whether c is a file that has no use once it has been read.
// A file that is spliced to another connection is one side of a relay, and the relay decides when to close it.
func (c *Conn) endsWithInput() bool { return c.readOnly && c.more().splice.to == nil }
