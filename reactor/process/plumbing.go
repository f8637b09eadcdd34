package process

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/internal/seam"
)

// pipeConfig lets a child take its input as late as it likes. A close that timed out would
// kill the child. The child's exit, or the loop's end, bounds the wait instead.
var pipeConfig = reactor.AdoptConfig{ConnConfig: reactor.ConnConfig{CloseTimeout: 100 * 365 * 24 * time.Hour}}

// plumbing makes the pipes of one child. After the first failure it makes no more.
type plumbing struct {
	loop      *reactor.Loop
	conns     []*reactor.Conn // they have no handlers yet, so that a failure to start calls nobody
	childEnds []*os.File
	err       error
}

type direction bool

const (
	fromChild direction = false
	toChild   direction = true
)

// open returns the loop's end of a new pipe, and the other.
func (p *plumbing) open(d direction) (*reactor.Conn, *os.File) {
	if p.err != nil {
		return nil, nil
	}
	near, far, err := os.Pipe()
	if err != nil {
		p.err = err
		return nil, nil
	}
	if d == toChild {
		near, far = far, near
	}
	defer near.Close()
	c, err := p.loop.AdoptFile(near, nil, &pipeConfig)
	if err != nil {
		p.err = err
		_ = far.Close()
		return nil, nil
	}
	p.conns = append(p.conns, c)
	return c, far
}

func (p *plumbing) input(field *io.Reader) *reactor.Conn {
	c, end := p.open(toChild)
	if c != nil {
		*field, p.childEnds = end, append(p.childEnds, end)
	}
	return c
}

func (p *plumbing) output(name string, field *io.Writer) *reactor.Conn {
	if *field != nil && p.err == nil {
		p.err = fmt.Errorf("process: cmd.%s is set, and there is a handler for it too", name)
	}
	c, end := p.open(fromChild)
	if c != nil {
		*field, p.childEnds = end, append(p.childEnds, end)
	}
	return c
}

// closeChildEnds leaves the child alone with them, so that each pipe ends when it is done.
func (p *plumbing) closeChildEnds() {
	for _, end := range p.childEnds {
		_ = end.Close()
	}
}

func (p *plumbing) abort() {
	for _, c := range p.conns {
		c.Abort(p.err)
	}
}

// guard has stopReader called before the open pipe c is closed without an orderly end.
func guard(c *reactor.Conn, stopReader func()) (g seam.PipeGuard) {
	files := seam.Inside(c.Loop()).Driver().(seam.Files)
	raw, _ := c.SyscallConn() // Neither call fails on an open connection.
	_ = raw.Control(func(fd uintptr) { g = files.GuardPipe(int(fd), stopReader) })
	return g
}
