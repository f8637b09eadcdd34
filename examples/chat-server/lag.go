package main

import (
	"errors"
	"fmt"

	"github.com/evloop/evloop/reactor"
)

const (
	// maxBehind is how many bytes of chat may wait for a member before it is disconnected.
	maxBehind = 1 << 20
	// maxQueued is the most that may wait for a member, with all that its lag excuses.
	maxQueued = 32 << 20
)

// connConfig suits every member's connection. One that is behind is still
// read, so that it can leave a room that is too busy for it.
var connConfig = reactor.ConnConfig{MaxQueued: maxQueued, NoAutoPause: true}

var errBehind = errors.New("it fell more than 1 MiB behind")

// A lag tells a member that reads too slowly from one that the server has piled output on. JSON's
// padding and lines that were held up on their way here are excused, until the member has worked them off.
type lag struct{ excused int }

// tooFar is asked after a write that took the queue from before to after, and of which counted bytes count.
func (l *lag) tooFar(before, after, counted int) bool {
	l.excused = min(l.excused, before) + max(after-before-counted, 0)
	return after-l.excused > maxBehind
}

// disconnected has m leave, and logs it if the server cut m off.
func (h *hub) disconnected(m *member, cause error) {
	if errors.Is(cause, errBehind) || errors.Is(cause, reactor.ErrQueueFull) || errors.Is(cause, reactor.ErrMemoryLimit) {
		h.loop.ReportError(fmt.Errorf("dropped %s: %w", m.name, cause))
	}
	h.leave(m)
}
