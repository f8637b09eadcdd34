package flow

import "time"

// Progress is when a peer last did its part: sent something, or took some of our output. A send proves only
// that our own kernel had room, so it counts once a sample shows that the kernel has passed bytes on.
// Times are readings of one clock.
type Progress struct {
	Heard time.Duration // when input last came
	Took  time.Duration // when the peer was last seen to take output, or began to be waited for

	excused  time.Duration // the idle clock's start, if that is later: it stands still during a pause
	pausedAt time.Duration
	sentAt   time.Duration
	pending  int // output that no sample has shown to be delivered

	heard, sent bool // since the last Stamp
	waiting     bool // the last sample found output in the kernel
	paused      bool
}

// Received notes input. The time follows with Stamp, so that a batch needs one reading of the clock.
func (p *Progress) Received() { p.heard = true }

// Sent notes that the kernel has taken n bytes. The time follows with Stamp.
func (p *Progress) Sent(n int) { p.sent, p.pending = true, min(p.pending, 1<<30)+n }

// Unstamped reports whether Stamp has something to do.
func (p *Progress) Unstamped() bool { return p.heard || p.sent }

// Stamp gives the time of what has been noted.
func (p *Progress) Stamp(now time.Duration) {
	if p.heard {
		p.Heard = now
	}
	if p.sent {
		p.sentAt = now
	}
	p.heard, p.sent = false, false
}

// Pending returns how much output may still be in the kernel.
func (p *Progress) Pending() int { return p.pending }

// Waiting reports whether the last sample found output in the kernel.
func (p *Progress) Waiting() bool { return p.waiting }

// Sample notes how much output the kernel holds that the peer has not acknowledged.
func (p *Progress) Sample(now time.Duration, inKernel int) {
	p.Stamp(now)
	switch {
	case p.waiting && inKernel < p.pending, !p.waiting && inKernel > 0:
		p.Took = now
	case !p.waiting:
		p.Took = max(p.Took, p.sentAt)
	}
	p.pending, p.waiting = inKernel, inKernel > 0
}

// Restart starts the idle clock afresh.
func (p *Progress) Restart(now time.Duration) { p.excused, p.pausedAt = now, now }

// SetPaused says whether it is we who keep the peer waiting.
func (p *Progress) SetPaused(now time.Duration, paused bool) {
	p.Stamp(now)
	p.excused = now - p.Idle(now, false)
	p.paused, p.pausedAt = paused, now
}

// Idle returns how long the peer has made no progress. A pause does not count, unless output
// is stuck meanwhile, in the kernel or, as queued says, before it.
func (p *Progress) Idle(now time.Duration, queued bool) time.Duration {
	since := max(p.Heard, p.Took, p.excused)
	if p.paused && !p.waiting && !queued {
		return max(p.pausedAt-since, 0)
	}
	return now - since
}

// Begin starts to watch a peer whose progress was not noted until now. Earlier output may still be in the kernel.
func (p *Progress) Begin(now time.Duration) { p.Took, p.pending = now, max(p.pending, 1) }

// LastTraffic returns when bytes last went either way, as far as Stamp has been told.
func (p *Progress) LastTraffic() time.Duration { return max(p.Heard, p.sentAt) }

// Stalled returns how long output has waited without the peer taking any, as of the last sample.
// blocked says that more is queued than the kernel accepts, which not every system shows in a sample.
func (p *Progress) Stalled(now time.Duration, blocked bool) time.Duration {
	if !p.waiting && !blocked {
		return 0
	}
	return now - p.Took
}
