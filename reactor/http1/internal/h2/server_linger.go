package h2

import (
	"slices"
	"time"

	"github.com/evloop/evloop/reactor/http1/internal/h2/frame"
)

// A reply that is complete before its request is followed by RST_STREAM(NO_ERROR), which stops the upload. But some
// clients, such as curl 7.88, lose a reply if they read the reset together with it. So the reset waits for this
// long, or until the client has used a window that it was given behind the reply. Most end the stream before that.
const lingerFor = 500 * time.Millisecond

// maxLingering bounds the resets that wait on one connection.
const maxLingering = 128

// A lingerer is a stream that has been answered and has closed, and that its client still takes for open.
type lingerer struct {
	id     uint32
	window int
	since  time.Duration
}

func (c *conn) linger(s *h2stream) {
	if len(c.lingering) == maxLingering {
		c.endLinger(0)
	}
	c.lastReset = max(c.lastReset, s.id)
	c.lingering = append(c.lingering, lingerer{s.id, s.inflow.open + firstServedWindow, c.now()})
	c.sendControl(frame.AppendWindowUpdate(c.out[:0], s.id, firstServedWindow))
	c.wakeBy(c.lingering[0].since + lingerFor)
}

// noteLingerer follows a frame, with size bytes of DATA, on a stream that has closed.
func (c *conn) noteLingerer(id uint32, size int, end bool) {
	switch i := slices.IndexFunc(c.lingering, func(l lingerer) bool { return l.id == id }); {
	case i < 0:
	case end:
		c.lingering = slices.Delete(c.lingering, i, i+1)
	case c.lingering[i].window-size < frame.MaxPayload:
		c.endLinger(i)
	default:
		c.lingering[i].window -= size
	}
}

func (c *conn) endLinger(i int) {
	c.sendReset(c.lingering[i].id, frame.NoError)
	c.lingering = slices.Delete(c.lingering, i, i+1)
}
