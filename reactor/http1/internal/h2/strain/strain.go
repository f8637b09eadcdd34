// Package strain measures the work that an HTTP/2 peer makes without sending messages.
//
// Frames that carry no message are not flow-controlled, so each adds points to its connection's gauge. Those wear
// off with time, and with each frame of a message that we send. So a busy peer, such as a gRPC client which pings
// for each reply and cancels many calls, never comes near the limit.
package strain

import (
	"time"

	"github.com/evloop/evloop/reactor/http1/internal/h2/frame"
)

// What a frame costs, in points.
const (
	// Cheap is for what good peers send often: a ping, a priority, the reset of a stream that has had time
	// to begin, a window update that no DATA accounts for, and frames that cross our own reset.
	Cheap = 1
	// HastyReset is for a stream that is opened and reset in one read.
	HastyReset = 3
	// Wasteful is for what good peers seldom do: settings, a second ping in one read, empty DATA,
	// and whatever makes us reset a stream.
	Wasteful = 10
)

const (
	maxPoints = 10_000
	// wearTime is the time in which one point wears off.
	wearTime = time.Millisecond
	// fewPoints are not worth the division that wearing off takes.
	fewPoints = 100
	// maxExpectedUpdates bounds the window updates that a peer can save up.
	maxExpectedUpdates = 1 << 18
	// maxUnread is how many control frames may be added to a full queue before the peer has taken it.
	maxUnread = 10_000
)

var (
	errPoints = frame.Excess("too many resets, pings, settings or empty frames")
	errUnread = frame.Excess("too many replies to control frames have not been read")
)

// A Gauge is the strain of one connection. Its times may be counted from any moment.
type Gauge struct {
	points  int
	wornAt  time.Duration
	updates int // window updates that our DATA has called for, and that have not come
	unread  int // control frames that were written to a full queue since it was last empty
}

// Add counts a frame that has arrived.
func (g *Gauge) Add(now time.Duration, points int) {
	if g.points > fewPoints {
		worn := (now - g.wornAt) / wearTime
		g.points -= int(min(worn, time.Duration(g.points)))
		g.wornAt += worn * wearTime
	}
	g.points += points
}

// Ease follows a frame of a message that we have sent.
func (g *Gauge) Ease() { g.points = max(g.points-Wasteful, 0) }

// ExpectUpdates follows size bytes of DATA. A peer may answer each little read of those with two window updates.
func (g *Gauge) ExpectUpdates(size int) { g.updates = min(g.updates+2+size/8, maxExpectedUpdates) }

// AddUpdate counts a window update.
func (g *Gauge) AddUpdate(now time.Duration) {
	if g.updates > 0 {
		g.updates--
	} else {
		g.Add(now, Cheap)
	}
}

// AddUnread counts a control frame that we have written to a full queue.
func (g *Gauge) AddUnread() { g.unread++ }

// Drained says that the peer has taken the whole queue.
func (g *Gauge) Drained() { g.unread = 0 }

// Excess returns why the connection must end, or nil.
func (g *Gauge) Excess() *frame.Error {
	switch {
	case g.points > maxPoints:
		return errPoints
	case g.unread > maxUnread:
		return errUnread
	}
	return nil
}
