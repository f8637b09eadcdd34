package websocket

import (
	"context"
	"net"
	"runtime/debug"
	"unsafe"

	"github.com/evloop/evloop/reactor"
)

// A backlog is a large message that a job is compressing, and the messages that were sent after it.
type backlog struct {
	messages []waitingMessage
	size     int                // of their plain frames
	held     int                // the memory that is this connection's alone
	cancel   context.CancelFunc // of the job for the first message, unless others may share that
}

type waitingMessage struct {
	*framed
	shared  bool // it is a Prepared
	resumes bool // reading goes on when it has been written
}

func (w waitingMessage) held() int {
	if w.shared {
		return int(unsafe.Sizeof(w))
	}
	return int(unsafe.Sizeof(w)+unsafe.Sizeof(*w.framed)) + len(w.plain)
}

// backlogSize is 0 unless a job is compressing a message. z may be nil.
func (z *compression) backlogSize() int {
	if z == nil {
		return 0
	}
	return z.backlog.size
}

func (c *Conn) addToBacklog(w waitingMessage) error {
	if c.rc.Closed() {
		return net.ErrClosed
	}
	b := &c.compression.backlog
	if c.rc.Queued()+b.size+len(w.plain) > c.rc.Config().MaxQueued {
		c.sendBacklogAsItIs() // The socket's queue decides what is too much.
		return c.writeWhole(w.plain)
	}
	b.messages, b.size, b.held = append(b.messages, w), b.size+len(w.plain), b.held+w.held()
	c.updateCharge()
	if len(b.messages) == 1 {
		w.deflateFor(c, w.shared)
	}
	return nil
}

// waitForReplies reads no more until what has been sent so far is in the socket's queue, which
// then holds the peer back in its turn. So a handler that only replies has bounded memory.
func (c *Conn) waitForReplies() {
	b := &c.compression.backlog
	b.messages[len(b.messages)-1].resumes = true
	c.pause(forDeflating)
}

func (c *Conn) takeFromBacklog() *framed {
	b := &c.compression.backlog
	w := b.messages[0]
	b.messages[0] = waitingMessage{}
	if b.cancel != nil {
		b.cancel()
		b.cancel = nil
	}
	b.messages, b.size, b.held = b.messages[1:], b.size-len(w.plain), b.held-w.held()
	if len(b.messages) == 0 {
		b.messages = nil
	}
	if w.resumes {
		c.resume(forDeflating)
	}
	c.updateCharge()
	return w.framed
}

// continueBacklog follows a job. It writes up to the next message that needs one.
func (c *Conn) continueBacklog() {
	z := c.compression
	if z.backlogSize() == 0 {
		return
	}
	for z.backlogSize() > 0 {
		next := z.backlog.messages[0]
		frame, ready := next.frameFor(z)
		if !ready {
			next.deflateFor(c, next.shared)
			return
		}
		c.takeFromBacklog()
		_ = c.writeWhole(frame) // A failure reaches OnClose.
	}
	if !c.rc.Full() && !c.rc.Closed() { // or else the socket announces it
		defer c.abortOnPanic()
		c.announceDrain()
	}
}

// abortOnPanic does what the reactor does in a connection's own callbacks.
func (c *Conn) abortOnPanic() {
	if value := recover(); value != nil {
		err := &reactor.PanicError{Value: value, Stack: debug.Stack()}
		c.Loop().ReportError(err)
		c.abort(err)
	}
}

// sendBacklogAsItIs waits for no job. Any message may go without compression.
func (c *Conn) sendBacklogAsItIs() {
	for c.compression.backlogSize() > 0 {
		_ = c.writeWhole(c.takeFromBacklog().plain) // A failure reaches OnClose.
	}
}

func (c *Conn) dropBacklog() {
	for c.compression.backlogSize() > 0 {
		c.takeFromBacklog()
	}
}
