package reactor

import (
	"errors"
	"syscall"
	"time"

	"github.com/evloop/evloop/poller"
	"github.com/evloop/evloop/reactor/internal/flow"
)

// A layer stands between a connection's socket and its input and output, as TLS does. A plain socket
// has none, and so pays for no interface call. This file has the code that differs between the two.
type layer interface {
	// listening reports whether it wants input while it negotiates.
	listening() bool
	// resume does what had to wait until no callback was in progress.
	resume()
	// hurry shortens the wait for a silent peer, because the loop is shutting down.
	hurry()

	// receive takes bytes from the socket, and receiveEOF its orderly end.
	receive(data []byte)
	receiveEOF()
	// seal moves what it can from the connection's output to connExtra.wire.
	seal()
	// trailer returns how much of that a peer need not wait for.
	trailer() int

	// held returns the memory that it holds.
	held() int
	// stop frees it, and returns what OnClose should know even if nothing else went wrong.
	stop() error
}

func (c *Conn) layer() layer {
	if c.extra == nil {
		return nil
	}
	return c.extra.layer
}

// negotiating reports whether a layer is talking to the peer on its own, so that no data flows yet.
func (c *Conn) negotiating() bool { return c.in.Paused(flow.Negotiating) }

// attach gives c a socket that is in the poller for reading.
func (c *Conn) attach(fd int) {
	c.fd, c.interest = int32(fd), poller.Read
	c.loop.sources.Set(fd, c)
	c.loop.stats.opened.Add(1)
}

// begin opens a connection that has its socket, or starts the layer that will.
func (c *Conn) begin() {
	c.flushLater()
	if c.config.TLS != nil {
		c.beginTLS()
	} else {
		c.open()
	}
}

// layerListens reports whether a layer that is negotiating wants input.
func (c *Conn) layerListens() bool { return c.in.End() == flow.NotEnded && c.extra.layer.listening() }

// mayRead reports whether the socket may be read now.
func (c *Conn) mayRead() bool {
	switch {
	case c.fd < 0:
		return false
	case c.negotiating():
		return c.layerListens()
	}
	return c.in.MayRead(c.config.MaxUnconsumed)
}

// receive reads once, passes on what it gets, and returns how much that was.
func (c *Conn) receive() int {
	l := c.loop
	c.in.SetUnread(c.state == broken)
	var n int
	var err error
	if x := c.extra; x != nil && x.splice.window > 0 && x.layer == nil {
		n, err = c.spliceOnce()
		if n > 0 {
			c.noteReceived(n)
			l.runTicks()
			return n
		}
	}
	if err == nil {
		n, err = l.busiest.Recv(int(c.fd), l.readBuffer)
	}
	if n == 0 {
		c.receivedNothing(err)
		return 0
	}
	c.noteReceived(n)
	if layer := c.layer(); layer != nil {
		layer.receive(l.readBuffer[:n])
		c.grew()
		l.runTicks()
	} else {
		if x := c.extra; x != nil && x.splice.to != nil {
			x.splice.noteRead(n)
		}
		c.offer(l.readBuffer[:n])
	}
	return n
}

func (c *Conn) receivedNothing(err error) {
	switch layer := c.layer(); {
	// A send has taken the socket's error, so a read shows only the end. That is a real EOF only
	// if the error was EPIPE, which means that the peer had finished sending before it reset.
	case c.state == broken && (err != nil || !errors.Is(c.extra.cause, syscall.EPIPE)):
		c.endInput(flow.Lost)
	case err == nil && layer != nil:
		layer.receiveEOF()
	case err == nil:
		c.endInput(flow.EOF)
	case !errors.Is(err, syscall.EAGAIN):
		c.in.SetEnd(flow.Lost)
		c.socketFailed("read", err)
	}
}

// maySend reports whether the socket may be given output now.
func (c *Conn) maySend() bool {
	return c.fd >= 0 && c.out.Wait == flow.NoWait && c.state != broken && (c.state != connecting || c.hasWire())
}

func (c *Conn) hasWire() bool { return c.extra != nil && c.extra.wire != nil }

// direct reports whether bytes may go straight to the socket, as nothing is ahead of them or has to change them.
func (c *Conn) direct() bool {
	return c.state == open && c.out.Wait == flow.NoWait && c.out.Len() == 0 && c.layer() == nil
}

// queued returns the output that has not reached the kernel.
func (c *Conn) queued() int { return c.out.Len() + c.queuedInLayer() }

func (c *Conn) queuedInLayer() int {
	if !c.hasWire() {
		return 0
	}
	return c.extra.wire.Len()
}

// undelivered returns the output that has not reached the peer.
func (c *Conn) undelivered() int {
	if c.fd < 0 {
		return c.queued()
	}
	return c.queued() + c.loop.driver.Undelivered(int(c.fd))
}

// delivered reports whether the peer has all the output that matters.
func (c *Conn) delivered() bool {
	if layer := c.layer(); layer != nil {
		return c.undelivered() <= layer.trailer()
	}
	return c.undelivered() == 0
}

// silenceAtShutdown is how long a shutdown waits for an accepted client to begin what a layer needs of it.
const silenceAtShutdown = 500 * time.Millisecond
