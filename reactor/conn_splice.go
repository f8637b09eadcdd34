package reactor

import (
	"time"

	"github.com/evloop/evloop/reactor/internal/flow"
)

const (
	// worthSplicing is the size of read that marks a large transfer.
	worthSplicing = 32 << 10
	largestSplice = 1 << 20
	// pipeKept is how long the loop keeps the kernel's pipe, and its two descriptors, without using it.
	pipeKept = 10 * time.Millisecond
)

// Splice speeds up a relay: it lets the loop pass large transfers from c to the connection to inside the kernel,
// without calling OnData. The loop does so only on Linux, without TLS, while c is reading and neither connection has
// bytes waiting. All other input still comes to OnData, which must write it to the same connection and pause c when
// that is full. The bytes stay in order. Splice(nil), or a new handler, turns it off.
func (c *Conn) Splice(to *Conn) {
	c.loop.check("Conn.Splice")
	if to != nil && to.loop != c.loop {
		panic("reactor: Splice needs two connections of one loop")
	}
	if to != nil || c.extra != nil {
		c.more().splice = splice{to: to}
	}
}

type splice struct {
	to *Conn
	// window is how much to try for. It grows while the receiver takes everything, since
	// what that leaves has to be copied and held. It is zero unless a large transfer is under way.
	window int
}

// noteRead follows an ordinary read of n bytes.
func (s *splice) noteRead(n int) {
	if n >= worthSplicing {
		s.window = max(s.window, 2*readSize)
	}
}

// spliceOnce moves input to the other connection inside the kernel. If it returns 0 and nil, the caller must read instead.
func (c *Conn) spliceOnce() (int, error) {
	l, s := c.loop, &c.extra.splice
	to := s.to
	if l.bulk == nil || c.state != open || c.in.Len() > 0 || !to.direct() || to.out.Shut != flow.Writable {
		return 0, nil
	}
	l.keepPipe()
	n, err := l.bulk.SpliceIn(int(c.fd), min(s.window, to.config.MaxQueued))
	if n == 0 {
		return 0, err
	}
	sent, err := l.bulk.SpliceOut(int(to.fd), n)
	to.noteSend(sent, n, err)
	to.flushLater()
	switch {
	case sent < n:
		s.window = 0
		for left := n - sent; left > 0; {
			rest := l.readBuffer[:l.bulk.ReadSpliced(l.readBuffer)]
			left -= len(rest)
			_, _ = to.Write(rest) // its OnClose tells of a failure
		}
	case n >= worthSplicing:
		s.window = min(2*s.window, largestSplice)
	case s.window > readSize:
		s.window /= 2
	default:
		s.window = 0
	}
	return n, nil
}

func (l *Loop) keepPipe() {
	if l.pipeTimer == nil {
		l.pipeTimer = l.after(pipeKept, l.bulk.FreePipe)
	}
	l.pipeTimer.arm(pipeKept)
}
