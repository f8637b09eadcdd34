package reactor

import (
	"errors"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/evloop/evloop/reactor/internal/flow"
	"github.com/evloop/evloop/reactor/internal/seam"
)

// This file is what the loop and its connections show to this module's other packages. Package seam describes it.

func init() {
	seam.Inside = func(l seam.Loop) seam.Insides { return (*insides)(l.(*Loop)) }
	seam.InputEnded = func(c seam.Conn) bool { return c.(*Conn).in.End() == flow.Reported }
	seam.DeferEOF = func(c seam.Conn) { c.(*Conn).deferEOF() }
	seam.AbortUnlessQuiet = func(c seam.Conn) bool { return c.(*Conn).abortUnlessQuiet() }
}

// insides implements seam.Insides.
type insides Loop

func (l *insides) Driver() seam.Driver { return l.driver }

func (l *insides) Turns() *atomic.Uint64 { return &l.stats.iterations }

func (l *insides) PolledAt() *time.Duration { return &l.polledAt }

func (l *insides) NeverTell(conn seam.Conn) {
	conn.ShutdownLast()
	conn.(*Conn).extra.shutdown = neverTold
}

func (l *insides) GuardsInput() bool { return l.account.Pool.GuardInput }

func (l *insides) AfterDrain(fn func()) { (*Loop)(l).queueTask("AfterDrain", &l.afterTicks, fn) }

func (c *Conn) deferEOF() {
	c.in.RepeatEOF()
	c.scheduleIfDue()
}

func (c *Conn) abortUnlessQuiet() bool {
	if c.state != open {
		return false
	}
	_, err := c.loop.driver.Recv(int(c.fd), c.more().stray[:])
	if errors.Is(err, syscall.EAGAIN) && c.in.Len() == 0 {
		return true
	}
	c.abort(ErrAborted)
	return false
}
