package websocket

import "bytes"

// pongAllowance is how many bytes of pongs may wait in a queue that is Full.
const pongAllowance = 4 << 10

// pongs keeps a peer that pings and never reads from growing the queue, while one that
// is merely behind a feed gets every answer.
type pongs struct {
	firstAt int64   // where in the output the oldest of the counted pongs begins
	size    int     // of that one and those after it
	owed    *[]byte // the payload of the latest ping that was past the allowance
}

// answerPing, past the allowance, answers only the latest ping, and later (RFC 6455, section 5.5.3).
func (c *Conn) answerPing(payload []byte) {
	if c.pongs == nil {
		c.pongs = new(pongs)
	}
	p, written := c.pongs, c.keepAlive.written
	if sent := written - int64(c.rc.Queued()); p.firstAt < sent {
		p.firstAt, p.size = written, 0
	}
	if p.size >= pongAllowance && c.rc.Full() {
		p.owed = new(bytes.Clone(payload))
		return
	}
	_ = c.writeFrame(opPong, payload) // A failure reaches OnClose.
	p.size, p.owed = p.size+int(c.keepAlive.written-written), nil
}

func (c *Conn) sendOwedPong() {
	if c.pongs != nil && c.pongs.owed != nil {
		c.answerPing(*c.pongs.owed)
	}
}
