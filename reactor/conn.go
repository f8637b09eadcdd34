package reactor

import (
	"net"
	"time"

	"github.com/evloop/evloop/poller"
	"github.com/evloop/evloop/reactor/internal/buffer"
	"github.com/evloop/evloop/reactor/internal/flow"
	"github.com/evloop/evloop/reactor/internal/netaddr"
)

// A Conn is a TCP or Unix stream, with or without TLS, whose events go to a [Handler].
//
// Its methods belong to the loop's goroutine. None blocks, and none runs a callback. A Conn is
// never reused, so one that has closed is safe to keep: it answers [net.ErrClosed].
type Conn struct {
	*origin
	handler Handler
	in      flow.Input
	out     flow.Output
	extra   *connExtra
	fd      int32 // -1 if there is no socket
	rank    flow.Rank
	peer    netaddr.Compact

	state    connState
	interest poller.Interest // what the poller was last told to report
	greeting greeting        // the first event for a new handler, if it has yet to get it
	hold     connHold

	unflushed bool // in Loop.unflushed
	scheduled bool // in Loop.pending
}

// A connHold says whether a connection keeps its loop alive.
type connHold uint8

const (
	unreferenced connHold = 1 << iota // by the user
	counted                           // in Loop.referenced
)

// An origin holds the settings of a connection. All connections of one listener share one.
type origin struct {
	loop     *Loop
	config   ConnConfig
	network  string
	host     string    // as given to Dial
	listener *Listener // nil unless accepted
	dialed   bool
	adopted  bool
	survives bool // a shutdown does not cancel its dial
	readOnly bool // a file that cannot be written
}

// connExtra holds what most connections never need, which keeps an idle one small.
type connExtra struct {
	// What each read and send looks at comes first, to share a cache line.
	layer        layer
	wire         *buffer.Queue // what the layer has made of the output, for the socket to send
	idleTimeout  time.Duration
	writeTimeout time.Duration
	charged      int
	splice       splice
	timeout      *Timer // see checkTimeout

	shutdown      shutdownStage
	closeKind     closeKind
	watchingClose bool
	toldBroken    bool
	stray         [1]byte // what AbortUnlessQuiet reads into
	evictable     bool

	progress    flow.Progress
	lingerSince time.Duration

	local, remote net.Addr
	dial          *dial
	afterClose    []func()
	cause         error // the first failure, kept for OnClose
	dropped       int64 // output that was given up before it reached the kernel
	value         any
	filesDone     []*fileSend // whose done has yet to be called
	reoffer       *Timer      // delays the next offer to a handler that keeps yielding and does nothing
}

func (o *origin) newConn(h Handler) *Conn {
	o.loop.stats.conns.Add(1)
	c := &Conn{origin: o, handler: h, fd: -1}
	c.in.Pause(flow.NotReady)
	c.out.SetHoldsInput(&c.in, !o.dialed && !o.config.NoAutoPause)
	if idle, write := max(o.config.IdleTimeout, 0), max(o.config.WriteTimeout, 0); idle > 0 || write > 0 {
		c.extra = &connExtra{idleTimeout: idle, writeTimeout: write}
	}
	c.updateHold()
	return c
}

// more returns the connExtra, and makes it if there is none yet.
func (c *Conn) more() *connExtra {
	if c.extra == nil {
		c.extra = new(connExtra)
	}
	return c.extra
}

// Loop returns the loop that the connection belongs to.
func (c *Conn) Loop() *Loop { return c.loop }

// Config returns the connection's settings, with the defaults filled in, and
// the timeouts and auto-pause as they are now.
func (c *Conn) Config() ConnConfig {
	c.loop.check("Conn.Config")
	config := c.config
	config.IdleTimeout, config.WriteTimeout, config.NoAutoPause = 0, 0, !c.out.HoldsInput()
	if c.extra != nil {
		config.IdleTimeout, config.WriteTimeout = c.extra.idleTimeout, c.extra.writeTimeout
	}
	return config
}

// SetValue keeps a value of yours with the connection, whichever handler that has.
func (c *Conn) SetValue(v any) {
	c.loop.check("Conn.SetValue")
	c.more().value = v
}

// Value returns what [Conn.SetValue] was last given, or nil.
func (c *Conn) Value() any {
	c.loop.check("Conn.Value")
	if c.extra == nil {
		return nil
	}
	return c.extra.value
}

// Ref undoes [Conn.Unref].
func (c *Conn) Ref() { c.setUnref("Conn.Ref", false) }

// Unref keeps the connection from holding the loop alive, other than while it has output to deliver.
func (c *Conn) Unref() { c.setUnref("Conn.Unref", true) }

func (c *Conn) setUnref(method string, unref bool) {
	c.loop.check(method)
	c.hold &^= unreferenced
	if unref {
		c.hold |= unreferenced
	}
	c.updateHold()
}

// updateHold counts c among the things that keep the loop alive, or stops doing so.
func (c *Conn) updateHold() {
	holds := c.state < closed && (c.hold&unreferenced == 0 || c.closing() || c.queued() > 0)
	if was := c.hold&counted != 0; was != holds {
		c.loop.referenced.conns += change(was, holds)
		c.hold ^= counted
	}
}
