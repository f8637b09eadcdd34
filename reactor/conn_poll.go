package reactor

import (
	"github.com/evloop/evloop/poller"
	"github.com/evloop/evloop/reactor/internal/flow"
	"github.com/evloop/evloop/reactor/internal/seam"
)

func (c *Conn) ready(r poller.Ready) {
	if r&poller.Writable != 0 && c.out.Wait == flow.ForSocket {
		c.out.Wait = flow.NoWait
		c.flush()
	}
	// Callbacks that were put off until the pending phase must come before new input.
	if c.scheduled {
		c.catchUp()
	}
	switch {
	case c.state >= closed || c.state == broken || r&poller.Readable == 0:
	case c.mayRead():
		c.receive()
	default:
		c.putOffInput(r&poller.Failed != 0)
	}
}

// putOffInput follows an event for a socket that may not be read now.
func (c *Conn) putOffInput(failed bool) {
	// During a handshake the failure waits, because unread input may hold an alert that explains it.
	if failed && !c.negotiating() {
		found := c.findFailure()
		if found {
			return
		}
	}
	c.in.SetUnread(true)
	c.updateInterest()
}

// findFailure asks for the error of a socket that is neither read nor written, and acts on it.
func (c *Conn) findFailure() (found bool) {
	err := c.loop.driver.PendingError(int(c.fd))
	if err != nil {
		c.socketFailed("read", err)
		c.reportEnd()
	}
	return err != nil
}

// updateInterest tells the poller what c is waiting for. It is put off until the flush,
// so a pause that is lifted within a turn costs no system call.
func (c *Conn) updateInterest() {
	var interest poller.Interest
	watched := c.in.Watched()
	if c.negotiating() {
		watched = c.layerListens()
	}
	if watched && c.state != broken { // a failure would be reported for ever
		interest |= poller.Read
	}
	if c.out.Wait == flow.ForSocket {
		interest |= poller.Write
	}
	if interest == c.interest || c.fd < 0 {
		return
	}
	c.interest = interest
	if err := c.loop.sources.SetInterest(int(c.fd), interest); err != nil {
		c.abort(c.opError("poll", err))
	}
}

// schedule has catchUp called in the next pending phase.
func (c *Conn) schedule() {
	if !c.scheduled && c.state < closed {
		c.scheduled = true
		c.loop.pending.Push(c)
	}
}

// scheduleIfDue schedules c if its handler is to get input or an end that the poller will not report,
// such as bytes that were held during a pause.
func (c *Conn) scheduleIfDue() {
	if c.in.Due() || c.in.Open() && (c.out.TurnOwed() || c.state == broken) {
		c.schedule()
	}
}

func (l *Loop) runPending() {
	l.beginPhase(seam.Pending)
	for range l.pending.Len() {
		c := l.pending.Pop()
		c.scheduled = false
		c.in.Lift(flow.ByYield)
		c.catchUp()
	}
}

// catchUp runs the callbacks that a call such as ResumeRead has made due. They could not run inside that call.
func (c *Conn) catchUp() {
	if layer := c.layer(); layer != nil {
		layer.resume()
	} else if c.state == connecting && c.adopted {
		c.begin()
	}
	c.reportFiles()
	if c.out.DrainOwed() && c.queued() == 0 {
		// Once the peer has gone, only a handler that has paused until this moment needs to hear of it.
		c.out.TakeDrain()
		if c.state == open || c.state == broken && c.in.Paused(flow.ByHandler) {
			c.notify(seam.OnDrain, Handler.OnDrain)
		}
	}
	if c.in.Open() && c.out.TurnOwed() {
		c.out.BeginTurn(&c.in, c.config.HighWater)
		c.deliverOwed()
		c.out.EndTurn(&c.in)
	} else if c.in.Open() {
		c.deliverOwed()
	}
	c.reportEnd()
	c.scheduleIfDue()
}

// deliverOwed gives the handler the input that it could not have earlier.
func (c *Conn) deliverOwed() {
	behind := c.in.Behind()
	if behind {
		c.offer(nil)
	}
	received := 0
	if c.in.Hungry() && c.mayRead() {
		received = c.receive()
	}
	if received == 0 && !behind && c.in.Owed() && c.in.Open() && !c.in.EOFDue() {
		c.offer(nil)
	}
}

// lastLookReads covers the largest receive buffer that a kernel is likely to have.
const lastLookReads = 128

// lastLook serves what has reached the socket, which a busy loop may not have polled yet.
// It is called before a timeout fires, so that a peer which was on time is not taken for late.
func (c *Conn) lastLook(reads int) {
	if c.queued() > 0 {
		c.sendNow()
		c.flush()
	}
	if c.scheduled {
		c.catchUp()
	}
	for received := readSize; received >= readSize && reads > 0 && c.mayRead(); reads-- {
		received = c.receive()
	}
}
