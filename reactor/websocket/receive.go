package websocket

import (
	"bytes"
	"io"

	"github.com/evloop/evloop/reactor"
)

// A receiver is the reactor's view of a Conn, which keeps these methods out of the API.
type receiver struct {
	reactor.BaseHandler
	conn Conn
}

func (r *receiver) OnOpen(rc *reactor.Conn) {
	c := &r.conn
	c.rc = rc
	c.startKeepAlive()
	reactor.AttributeRequest(c.Loop(), c.handler)
	c.handler.OnOpen(c)
}

func (r *receiver) OnData(_ *reactor.Conn, data []byte) int {
	c := &r.conn
	if c.ending == nil {
		c.heardFromPeer()
	}
	consumed, err := c.receive(data)
	if err != nil {
		c.fail(err)
	}
	if c.ending != nil && c.ending.lastFrame {
		return len(data)
	}
	c.updateCharge()
	return consumed
}

// receive deals with frames until data runs out, or the connection wants no more for now.
//
// A message that is inflated off the loop leaves its last byte unconsumed. So the reactor knows that input
// is waiting, holds back the end of the connection, and calls again when the message can be delivered.
func (c *Conn) receive(data []byte) (consumed int, err error) {
	if z := c.compression; z != nil {
		z.inflatedThisRead = 0
		if z.inflation != nil {
			consumed, err = 1, c.deliverInflated()
		}
	}
	for err == nil && consumed < len(data) && c.rc.Reading() && (c.ending == nil || !c.ending.lastFrame) {
		var u unit
		var n int
		u, n, err = c.decoder.next(data[consumed:])
		if n == 0 {
			break
		}
		consumed += n
		c.busy = c.busy || u.op != opPong
		err = c.dispatch(u)
		if c.pauses&forInflating != 0 {
			return consumed - 1, nil
		}
	}
	return consumed, err
}

func (c *Conn) dispatch(u unit) error {
	switch u.op {
	case opText, opBinary:
		if u.compressed && c.ending == nil {
			return c.inflate(u)
		}
		c.deliver(u.op, u.payload)
		c.decoder.held.release()
	case opPing:
		c.answerPing(u.payload)
	case opPong:
		if c.ending == nil {
			reactor.AttributeRequest(c.Loop(), c.handler)
			c.handler.OnPong(c, bytes.Clone(u.payload)) // which lies in memory that connections share
		}
	case opClose:
		c.answerClose(u.payload)
	}
	return nil
}

func (c *Conn) deliver(op opcode, msg []byte) {
	if c.ending != nil {
		return
	}
	backlog := c.compression.backlogSize()
	reactor.AttributeRequest(c.Loop(), c.handler)
	c.handler.OnMessage(c, Kind(op), msg)
	if c.compression.backlogSize() > backlog {
		c.waitForReplies()
	}
}

func (r *receiver) OnDrain(*reactor.Conn) {
	c := &r.conn
	c.sendOwedPong()
	if c.compression.backlogSize() == 0 {
		c.announceDrain()
	}
}

func (c *Conn) announceDrain() {
	if c.ending == nil {
		reactor.AttributeRequest(c.Loop(), c.handler)
		c.handler.OnDrain(c)
	}
}

func (r *receiver) OnShutdown(*reactor.Conn) {
	if c := &r.conn; c.ending == nil {
		c.handler.OnShutdown(c)
	}
}

func (r *receiver) OnBroken(_ *reactor.Conn, err error) {
	c := &r.conn
	c.keepAlive.stop()
	if c.ending == nil && c.pauses&byHandler != 0 {
		c.handler.OnBroken(c, err)
	}
}

func (r *receiver) OnMemoryLimit(rc *reactor.Conn) {
	c := &r.conn
	if c.rc == nil {
		rc.Abort(reactor.ErrMemoryLimit)
		return
	}
	c.dropBacklog()
	c.fail(reactor.ErrMemoryLimit)
}

func (r *receiver) OnEOF(*reactor.Conn, []byte) { r.conn.hangUp(io.ErrUnexpectedEOF) }

func (r *receiver) OnClose(_ *reactor.Conn, err error) {
	c := &r.conn
	e := c.end()
	if e.cause == nil && !e.settled {
		e.cause = c.keepAlive.explain(err)
	}
	if c.rc != nil {
		c.keepAlive.stop()
		c.dropBacklog()
		c.dropInput()
	} else if !c.client() {
		return // a server's handler hears only of connections that opened
	}
	reactor.AttributeRequest(c.Loop(), c.handler)
	c.handler.OnClose(c, e.status, e.cause)
}
