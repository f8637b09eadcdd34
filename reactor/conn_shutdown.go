package reactor

import (
	"fmt"

	"github.com/evloop/evloop/reactor/internal/flow"
	"github.com/evloop/evloop/reactor/internal/seam"
)

var errInputDropped = fmt.Errorf("%w, and input was left unconsumed", ErrShutdown)

// A shutdownStage says whether a connection has had OnShutdown, or when it is to.
type shutdownStage uint8

const (
	untold    shutdownStage = iota // it gets OnShutdown when a shutdown begins
	toldLast                       // it gets OnShutdown when the others have closed
	neverTold                      // a stream of a child process, which ends with that; the others do not wait for it
	told                           // it has had OnShutdown
)

// ShutdownLast puts off the connection's OnShutdown until all others have closed, and every hold of
// [Loop.HoldShutdown] is released. Until then a shutdown does not cancel its dial either. Call it on
// a connection to an upstream or a database, which the requests in flight still need.
func (c *Conn) ShutdownLast() {
	c.loop.check("Conn.ShutdownLast")
	if x := c.more(); x.shutdown == untold && c.state < closed {
		x.shutdown = toldLast
		c.loop.shutdown.lastConns++
	}
}

// ShuttingDown reports whether OnShutdown has been called for the connection.
func (c *Conn) ShuttingDown() bool {
	c.loop.check("Conn.ShuttingDown")
	return c.toldOfShutdown()
}

func (c *Conn) toldOfShutdown() bool { return c.extra != nil && c.extra.shutdown == told }

// forget stops counting a connection that has closed, or is about to get OnShutdown, among those that come last.
func (s *shutdown) forget(stage shutdownStage) {
	if stage == toldLast || stage == neverTold {
		s.lastConns--
	}
}

// announceShutdown calls OnShutdown if its time has come, or speeds the end of a connection that is not open yet.
func (c *Conn) announceShutdown() {
	s, x := &c.loop.shutdown, c.more()
	if x.shutdown == told || x.shutdown == neverTold || x.shutdown == toldLast && !s.lastsTurn {
		return
	}
	if c.state == open {
		c.lastLook(lastLookReads)
		c.readDespitePause()
	}
	switch {
	case x.shutdown == toldLast && !s.lastsTurn: // a callback of the last look has called ShutdownLast
	case c.state == open || c.state == broken:
		s.forget(x.shutdown)
		x.shutdown = told
		s.telling = c
		c.notify(seam.OnShutdown, Handler.OnShutdown)
		s.telling = nil
	case c.state != connecting || c.out.Len() > 0 || c.survives: // it is closing, or gets OnShutdown when it opens
	case c.dialed && !c.adopted:
		c.finish(c.openError(ErrShutdown), false)
	case x.layer != nil:
		x.layer.hurry()
	}
}

// readDespitePause finds out whether input is waiting behind a pause. What it reads is held for the handler.
func (c *Conn) readDespitePause() {
	if c.state == open && !c.negotiating() && !c.in.Open() && c.in.Len() == 0 && c.in.End() == flow.NotEnded {
		c.receive()
	}
}
