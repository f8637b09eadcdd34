package h2

import (
	"time"

	"github.com/evloop/evloop/reactor/http1/internal/h2/frame"
)

const (
	// workPerTurn is how much one connection's input may cost before the others have their turn.
	// Each frame counts for one, and for one more with each bytesPerWork of fields that it decodes to.
	workPerTurn  = 256
	bytesPerWork = 256

	// A field block may come in freeFragments frames, and one more for each bytesPerFragment.
	freeFragments    = 128
	bytesPerFragment = 256

	// maxUnread is how many control frames may be added to a full queue before the peer has taken it.
	maxUnread = 10_000
)

// Frames that carry no message make work and are not flow-controlled, so they add to the connection's strain.
// That wears off with time, and with each frame of a message that we send. So a busy peer, such as a gRPC client
// which pings for each reply and cancels many calls, never comes near the limit.
const (
	maxStrain = 10_000
	// cheapFrame is for what good peers send often: a ping, a priority, the reset of a stream that has had time
	// to begin, a window update that no DATA accounts for, and frames that cross our own reset.
	cheapFrame = 1
	// hastyReset is for a stream that is opened and reset in one read.
	hastyReset = 3
	// wastefulFrame is for what good peers seldom do: settings, a second ping in one read, empty DATA,
	// and whatever makes us reset a stream.
	wastefulFrame = 10
	// strainWears is the time in which one point wears off.
	strainWears = time.Millisecond
	// slightStrain is not worth a look at the clock.
	slightStrain = 100
	// maxExpectedUpdates bounds the window updates that a peer can save up.
	maxExpectedUpdates = 1 << 18
)

var (
	errFragments = frame.Excess("a field block comes in too many frames")
	errStrain    = frame.Excess("too many resets, pings, settings or empty frames")
	errUnread    = frame.Excess("too many replies to control frames have not been read")
)

// strain measures the work that a peer makes without sending messages.
type strain struct {
	points  int
	wornAt  time.Duration
	updates int // window updates that our DATA has called for, and that have not come
	unread  int // control frames that were written to a full queue since it was last empty
}

func (s *strain) add(c *conn, points int) {
	if s.points > slightStrain {
		worn := (c.heardAt - s.wornAt) / strainWears
		s.points -= int(min(worn, time.Duration(s.points)))
		s.wornAt += worn * strainWears
	}
	s.points += points
}

// ease follows a frame of a message that we have sent.
func (s *strain) ease() { s.points = max(s.points-wastefulFrame, 0) }

// expectUpdates follows size bytes of DATA. A peer may answer each little read of those with two window updates.
func (s *strain) expectUpdates(size int) { s.updates = min(s.updates+2+size/8, maxExpectedUpdates) }

// addUpdate counts a window update.
func (s *strain) addUpdate(c *conn) {
	if s.updates > 0 {
		s.updates--
	} else {
		s.add(c, cheapFrame)
	}
}

func (s *strain) excess() *frame.Error {
	switch {
	case s.points > maxStrain:
		return errStrain
	case s.unread > maxUnread:
		return errUnread
	}
	return nil
}
