package flow

import (
	"time"

	"github.com/evloop/evloop/reactor/internal/buffer"
)

// A Pause is a set of reasons why the handler is given no input.
type Pause uint8

// The reasons. Each is set and lifted on its own.
const (
	ByHandler   Pause = 1 << iota // PauseRead
	ByYield                       // until the next turn
	ByOutput                      // the peer is behind with its replies; see Output
	NotReady                      // the connection is being made or secured
	Negotiating                   // a layer, such as TLS, is talking to the peer on its own
	Stopped                       // it is closing, and input is discarded
)

// An End says whether more input can come.
type End uint8

// The end only moves down this list, unless the EOF is to be repeated.
const (
	NotEnded End = iota
	EOF          // the peer has finished in order, and the handler has yet to hear
	Reported     // it has heard
	Lost         // the connection failed before the peer had finished
)

// patience is how many offers in a row may lead to nothing before the handler is taken to be waiting
// for more input, though it keeps asking for the same bytes again.
const patience = 32

type debt uint8

const (
	owesNothing debt = iota
	owesRepeat       // to the handler that has seen these bytes
	owesFirst        // to one that has not
)

// Input is what has arrived and has not been consumed, and what follows it. The zero value is
// empty and ready to be offered.
type Input struct {
	held      buffer.Input
	pauses    Pause
	end       End
	owed      debt  // an offer of held, without waiting for more
	fruitless uint8 // offers in a row that neither consumed nor wrote
	wantsMore bool  // the last offer consumed nothing
	unread    bool  // the socket has, or may have, input that no event will announce in time
	lent      bool  // a callback is looking at held
}

// Len returns the number of bytes held.
func (in *Input) Len() int { return in.held.Len() }

// Cap returns the memory that they take up.
func (in *Input) Cap() int { return in.held.Cap() }

// Open reports whether the handler may be given input now.
func (in *Input) Open() bool { return in.pauses == 0 && in.end != Reported }

// Paused reports whether any of the reasons holds.
func (in *Input) Paused(reasons Pause) bool { return in.pauses&reasons != 0 }

// Pause adds reasons.
func (in *Input) Pause(reasons Pause) { in.pauses |= reasons }

// Lift removes reasons. What arrived meanwhile is owed already.
func (in *Input) Lift(reasons Pause) { in.pauses &^= reasons }

// Repeat has what is held offered again.
func (in *Input) Repeat() { in.owed = max(in.owed, owesRepeat) }

// Restart has what is held offered to a handler that has not seen it.
func (in *Input) Restart() { in.owed, in.fruitless = owesFirst, 0 }

// End returns how the input has ended, if it has.
func (in *Input) End() End { return in.end }

// SetEnd notes that nothing more will arrive. The first end stands.
func (in *Input) SetEnd(end End) {
	if in.end == NotEnded {
		in.end = end
	}
}

// RepeatEOF has an EOF that was reported, reported again.
func (in *Input) RepeatEOF() {
	if in.end == Reported {
		in.end = EOF
	}
}

// Watched reports whether the poller should announce input. A yield is too short to tell it of.
func (in *Input) Watched() bool {
	return in.end == NotEnded && (in.pauses&^ByYield == 0 || in.Paused(Stopped))
}

// MayRead reports whether the socket may be read now. Input stays in the kernel while
// the handler is working through what is held, or that is more than limit.
func (in *Input) MayRead(limit int) bool {
	if in.end != NotEnded || in.pauses != 0 {
		return in.end == NotEnded && in.Paused(Stopped)
	}
	return in.Len() == 0 || !in.Behind() && in.Len() <= limit
}

// Behind reports whether the handler is owed bytes that it is likely to be able to use.
func (in *Input) Behind() bool { return in.Owed() && (!in.wantsMore || in.owed == owesFirst) }

// Owed reports whether what is held is to be offered without waiting for more.
func (in *Input) Owed() bool { return in.owed != owesNothing && in.Len() > 0 }

// SetUnread notes whether the socket should be read without waiting for an event.
func (in *Input) SetUnread(unread bool) { in.unread = unread }

// Hungry reports whether to read without waiting for an event. A handler that pauses at
// every offer is never there when one comes, and would not get the rest of its message.
func (in *Input) Hungry() bool {
	return in.end == NotEnded && (in.unread || in.wantsMore && in.Owed())
}

// Due reports whether there is something to do for the handler that no event will announce.
func (in *Input) Due() bool { return in.Open() && (in.Owed() || in.Hungry() || in.end == EOF) }

// Offer adds fresh to the input, and returns what the handler is to be shown, which is nothing while
// there is a pause. Otherwise Settle must follow. fresh is copied only if it has to be.
func (in *Input) Offer(p *buffer.Pool, fresh []byte) []byte {
	if len(fresh) > 0 {
		in.fruitless = 0
	}
	switch {
	case in.Open() && in.Len() == 0:
		in.owed = owesNothing
		return fresh
	case in.Open():
		in.owed, in.lent = owesNothing, true
		in.held.Append(p, fresh)
		return in.held.Bytes()
	case !in.Paused(Stopped):
		in.owed, in.wantsMore = max(in.owed, owesRepeat), false
		in.held.Append(p, fresh)
	}
	return nil
}

// Settle ends an offer of data, and keeps what was not consumed. wrote says that the handler produced output.
// If retry is not zero, the handler keeps yielding to no effect, and its next offer is put off that long.
func (in *Input) Settle(p *buffer.Pool, data []byte, consumed int, wrote bool) (retry time.Duration) {
	wasHeld := in.lent
	in.lent = false
	switch {
	case in.Paused(Stopped):
		in.Drop(p)
	case wasHeld:
		in.held.Discard(p, consumed)
	case consumed < len(data):
		in.held.Append(p, data[consumed:])
	}
	in.wantsMore = consumed == 0
	if consumed > 0 || wrote {
		in.fruitless = 0
	} else if in.fruitless < 255 {
		in.fruitless++
	}
	if in.Len() == 0 || in.owed == owesFirst {
		return 0
	}
	return in.decideRepeat()
}

func (in *Input) decideRepeat() (retry time.Duration) {
	switch {
	case in.pauses == ByYield && in.fruitless >= patience:
		// It may be waiting for its share of a turn, or for more input. The delay doubles every eight tries.
		in.owed = owesNothing
		return time.Millisecond << ((in.fruitless - patience) / 8)
	case in.pauses != 0:
		in.owed = owesRepeat
	case in.wantsMore:
		in.owed = owesNothing // to repeat at once an offer that led to nothing would be to spin
	}
	return 0
}

// offered reports whether the handler has had every chance to consume what is held.
func (in *Input) offered() bool { return !in.Owed() || in.fruitless >= patience }

// TooLarge reports whether the handler has left more than limit, and is not merely pausing.
func (in *Input) TooLarge(limit int) bool { return in.Len() > limit && in.offered() }

// EOFDue reports whether the handler is to hear of the EOF now.
func (in *Input) EOFDue() bool { return in.end == EOF && in.Open() && in.offered() }

// TakeEOF is EOFDue for the caller that tells it. It returns the bytes that were left, and SettleEOF must follow.
func (in *Input) TakeEOF() (rest []byte, ok bool) {
	if !in.EOFDue() {
		return nil, false
	}
	in.end, in.owed, in.lent = Reported, owesNothing, true
	return in.held.Bytes(), true
}

// SettleEOF frees the rest, unless keep says that a new handler is to see it.
func (in *Input) SettleEOF(p *buffer.Pool, keep bool) {
	in.lent = false
	if !keep || in.Paused(Stopped) {
		in.Drop(p)
	}
}

// Delivered reports whether nothing more will arrive, and the handler has been given all that did.
func (in *Input) Delivered() bool {
	if in.end == NotEnded || in.end == EOF && in.pauses&^ByYield == 0 {
		return false
	}
	return in.Len() == 0 || in.fruitless >= patience || in.pauses == 0 && !in.Owed()
}

// Stop discards what is held, once no callback is looking at it, and all that comes later.
func (in *Input) Stop(p *buffer.Pool) {
	in.Pause(Stopped)
	if !in.lent {
		in.Drop(p)
	}
}

// Drop frees what is held. No callback may be looking at it.
func (in *Input) Drop(p *buffer.Pool) {
	in.lent = false
	in.held.Discard(p, in.Len())
}

// Take moves what is held to the end of dst. No callback may be looking at it.
func (in *Input) Take(p *buffer.Pool, dst []byte) []byte {
	dst = append(dst, in.held.Bytes()...)
	in.Drop(p)
	return dst
}
