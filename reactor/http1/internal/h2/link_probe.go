package h2

import (
	"fmt"
	"os"
	"time"

	"github.com/evloop/evloop/reactor/http1/internal/h2/frame"
	"github.com/evloop/evloop/reactor/http1/internal/stream"
)

// A link that has streams and hears nothing sends a ping, and ends if it still hears nothing. Otherwise every later
// request would go to a connection that is dead.
//
// gRPC servers end a connection at the third ping that comes within five minutes of the one before, counted from
// the last part of a message that they sent. So after the first ping we wait for longer than that, unless a new
// request is at stake, and we never use up the count.
const (
	pingAfter      = 10 * time.Second
	pingAgainAfter = 5*time.Minute + pingAfter
	maxEarlyPings  = 3
	// The wait for an answer is Client.Timeout, kept between these.
	shortestPingWait, longestPingWait = 2 * time.Second, 10 * time.Second
)

var errNoAnswer = fmt.Errorf("the server did not answer a ping: %w", os.ErrDeadlineExceeded)

// A probe is the state of a link's pings.
type probe struct {
	quietSince time.Duration // when the link last stopped being idle, or sent a ping
	batch      uint32        // the connection's, when it sent the ping
	waiting    bool          // for any input since then
	opened     bool          // a stream has been, since then
}

func (l *link) awaitsAnswer() bool { return l.probe.waiting && l.probe.batch == l.batch }

// probeDue returns when checkSilence may next have something to do.
func (l *link) probeDue() time.Duration {
	p := &l.probe
	since := max(p.quietSince, l.heardAt, l.movedAt)
	switch {
	case l.awaitsAnswer():
		return since + min(max(l.cfg.Timeout, shortestPingWait), longestPingWait)
	case l.streams.live == 0:
		return stream.Never
	case l.pings == 0 || p.opened && l.pings < maxEarlyPings:
		return since + min(pingAfter, l.cfg.Timeout/2)
	}
	return since + pingAgainAfter
}

// checkSilence sends a ping or gives up on its answer, if it is time to, and returns when to check again.
func (l *link) checkSilence(now time.Duration) (next time.Duration) {
	p := &l.probe
	switch {
	case l.probeDue() > now:
	case l.awaitsAnswer():
		l.rc.Abort(errNoAnswer)
		l.end(errNoAnswer)
		return stream.Never
	default:
		*p = probe{quietSince: now, batch: l.batch, waiting: true}
		l.pings++
		l.sendControl(frame.AppendPing(l.out[:0], 0, []byte("anybody?")))
	}
	if l.streams.live == 0 {
		return l.probeDue()
	}
	return min(l.probeDue(), now+pingAfter) // Input can bring it forward.
}
