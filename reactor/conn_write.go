package reactor

import (
	"fmt"
	"net"

	"github.com/evloop/evloop/reactor/internal/buffer"
	"github.com/evloop/evloop/reactor/internal/flow"
)

// worthSending is the size of queue that is sent after the current callback, while it is
// still in the processor's cache. Smaller ones wait, at most until the end of the phase, so that they leave in one send.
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
	if !c.takes(len(p)) {
		if err := c.makeRoom(len(p)); err != nil {
			return 0, err
		}
	}
	rest := p
	if len(p) >= worthSending {
		rest = p[c.forward(p):]
	}
	c.out.Back(len(rest)).Write(&l.account.Pool, rest)
	if err := c.enqueued(len(rest)); err != nil {
		return 0, err
	}
	return len(p), nil
}

// WriteString is like [Conn.Write], but keeps an s of 2 KiB or more without copying it,
// so that a broadcast holds one copy however many connections are behind.
func (c *Conn) WriteString(s string) (int, error) {
	l := c.loop
	l.check("Conn.WriteString")
	if !c.takes(len(s)) {
		if err := c.makeRoom(len(s)); err != nil {
			return 0, err
		}
	}
	c.out.Back(len(s)).WriteString(&l.account.Pool, s)
	if err := c.enqueued(len(s)); err != nil {
		return 0, err
	}
	return len(s), nil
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

func (c *Conn) writable() bool { return c.state <= open && c.out.Shut == flow.Writable }

// takes reports whether size more bytes may be queued as things stand.
func (c *Conn) takes(size int) bool { return c.writable() && size <= c.room() }

// makeRoom is for a write that c does not take as things stand. It returns nil if size bytes may be queued after all.
func (c *Conn) makeRoom(size int) error {
	if size > c.room() && size <= c.config.MaxQueued {
		c.sendNow() // the queue may be long only because the kernel has not been offered it yet
	}
	switch {
	case !c.writable():
		return c.refuseWrite()
	case size > 0 && size > c.room():
		return c.overflow()
	}
	return nil
}

func (c *Conn) refuseWrite() error {
	if c.state == broken {
		c.out.Refuse()
		c.watchPause()
	}
	return c.opError("write", net.ErrClosed)
}

func (c *Conn) overflow() error {
	err := fmt.Errorf("%w (the limit is %d bytes)", ErrQueueFull, c.config.MaxQueued)
	c.abort(err)
	return err
}

// enqueued follows a write. It fails if the memory limit has made the loop abort c.
func (c *Conn) enqueued(size int) error {
	l, queued := c.loop, c.queued()
	l.stats.queued.Add(int64(size))
	c.out.Wrote(&c.in, size, queued, c.config.HighWater)
	if queued >= worthSending && c.out.Wait == flow.NoWait {
		l.flushSoon = true
	}
	c.flushLater()
	if l.account.Over() {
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
	if n := c.queuedInLayer(); n > 0 {
		c.extra.dropped += int64(n)
		c.dequeue(c.extra.wire, n)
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
