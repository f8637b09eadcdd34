package reactor

import (
	"fmt"
	"net"

	"github.com/evloop/evloop/reactor/internal/buffer"
	"github.com/evloop/evloop/reactor/internal/flow"
)

// worthSending is the size of queue that is sent after the current callback, while it is
// still in the processor's cache. Smaller ones wait, at most until the end of the phase, and so join up.
const worthSending = 16 << 10

// Write queues a copy of p, so the caller may reuse p at once. It takes all of p or none, and never
// blocks: watch [Conn.Full]. The bytes go to the kernel before the loop next polls or returns, small
// writes joined into one send; a failure to send them reaches OnClose.
//
// After [Conn.Close] or [Conn.CloseWrite] it returns [net.ErrClosed]. If p does not fit in
// [ConnConfig.MaxQueued] even when the kernel has taken what it will of the queue, it aborts the
// connection, and returns [ErrQueueFull].
func (c *Conn) Write(p []byte) (int, error) {
	l := c.loop
	l.check("Conn.Write")
	if c.usual() && c.staysLow(len(p)) {
		c.out.Front.Write(&l.account.Pool, p)
		return written(len(p), c.countWrite(len(p), c.out.Front.Len()))
	}
	if err := c.admit(len(p)); err != nil {
		return 0, err
	}
	rest := p[c.forward(p):]
	c.out.Write(&l.account.Pool, rest)
	return written(len(p), c.enqueued(len(rest)))
}

func written(n int, err error) (int, error) {
	if err != nil {
		return 0, err
	}
	return n, nil
}

// staysLow reports whether a write of size is too small to forward, and leaves a usual connection short of Full.
func (c *Conn) staysLow(size int) bool {
	return size < min(c.config.HighWater-c.out.Front.Len(), worthSending)
}

// WriteString is like [Conn.Write], but keeps an s of 2 KiB or more without copying it,
// so that a broadcast holds one copy however many connections are behind.
func (c *Conn) WriteString(s string) (int, error) {
	l := c.loop
	l.check("Conn.WriteString")
	if c.usual() && c.staysLow(len(s)) {
		c.out.Front.WriteString(&l.account.Pool, s)
		return written(len(s), c.countWrite(len(s), c.out.Front.Len()))
	}
	if err := c.admit(len(s)); err != nil {
		return 0, err
	}
	c.out.WriteString(&l.account.Pool, s)
	return written(len(s), c.enqueued(len(s)))
}

// Queued returns how many bytes are waiting to go to the kernel.
func (c *Conn) Queued() int {
	c.loop.check("Conn.Queued")
	return c.queued()
}

// Undelivered returns [Conn.Queued] plus what the kernel holds and the peer has not acknowledged, where
// the system tells. If it falls, the peer is reading, however slowly. It costs system calls.
func (c *Conn) Undelivered() int {
	c.loop.check("Conn.Undelivered")
	return c.undelivered()
}

// Unsent returns how many of the bytes that were written, or given to [Conn.SendFile], have not reached the kernel.
// Unlike [Conn.Queued] it includes those that were dropped, so it can be asked after a failure, and in OnClose.
// They are always the last that were written. With TLS it includes the overhead of records that were encrypted.
func (c *Conn) Unsent() int64 {
	c.loop.check("Conn.Unsent")
	unsent := int64(c.queued())
	if c.extra != nil {
		unsent += c.extra.dropped
	}
	return unsent
}

// Full reports whether the queue has reached [ConnConfig.HighWater] since it was last empty.
// Writes are still accepted, but a producer should stop until OnDrain.
func (c *Conn) Full() bool {
	c.loop.check("Conn.Full")
	return c.out.Full()
}

// room returns how much more may be buffered.
func (c *Conn) room() int { return c.config.MaxQueued - c.out.Buffered() - c.queuedInLayer() }

func (c *Conn) admit(size int) error {
	if size > c.room() && size <= c.config.MaxQueued {
		c.sendNow() // a burst that the kernel has not been offered says nothing about the reader
	}
	if c.state == broken {
		c.out.Refuse()
		c.watchPause()
	}
	switch {
	case c.state > open || c.out.Shut != flow.Writable:
		return c.opError("write", net.ErrClosed)
	case size > 0 && size > c.room():
		return c.overflow()
	}
	return nil
}

func (c *Conn) overflow() error {
	err := fmt.Errorf("%w (the limit is %d bytes)", ErrQueueFull, c.config.MaxQueued)
	c.abort(err)
	return err
}

// enqueued follows a write. It fails if that has cost the connection its place in memory.
func (c *Conn) enqueued(size int) error {
	queued := c.queued()
	c.out.Wrote(&c.in, size, queued, c.config.HighWater)
	return c.countWrite(size, queued)
}

// countWrite is as much of enqueued as a write that changes no flow needs.
func (c *Conn) countWrite(size, queued int) error {
	l := c.loop
	l.stats.queued.Add(int64(size))
	if queued >= worthSending && c.out.Wait == flow.NoWait {
		l.flushSoon = true
	}
	if c.flushLater(); l.account.Over() {
		return c.wroteOverLimit()
	}
	return nil
}

func (c *Conn) dequeue(q *buffer.Queue, size int) {
	q.Discard(&c.loop.account.Pool, size)
	c.loop.stats.queued.Add(-int64(size))
}

// dropOutput frees what will never be sent.
func (c *Conn) dropOutput(cause error) {
	c.dropUnsealed(cause)
	if layer := c.layer(); layer != nil {
		c.extra.dropped += int64(layer.queued())
		layer.dropOutput()
	}
	c.out.Wait = flow.NoWait
}

// dropUnsealed frees the output that no layer has taken yet.
func (c *Conn) dropUnsealed(cause error) {
	dropped := int64(c.out.Buffered())
	c.loop.stats.queued.Add(-dropped)
	files := c.out.Drop(&c.loop.account.Pool, &c.in)
	for _, f := range files {
		dropped += f.Left
	}
	if dropped > 0 {
		c.more().dropped += dropped
	}
	c.dropFiles(files, cause)
}
