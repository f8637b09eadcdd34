package flow

import (
	"math"

	"github.com/evloop/evloop/reactor/internal/buffer"
)

// A Shut says how far the end of the output has come.
type Shut uint8

// It only moves down this list.
const (
	Writable Shut = iota
	Ending        // a FIN is to follow the queue
	Ended         // it has been sent, or will never be
)

// A Wait is the reason why nothing is sent for now.
type Wait uint8

// The reasons.
const (
	NoWait     Wait = iota
	ForSocket       // it is full, and the poller will say when it is not
	ForBuffers      // the kernel is short of them, and a timer will try again
)

type level uint8

const (
	below   level = iota
	full          // the high mark has been reached since the queue was last empty
	drained       // it has emptied since, and the handler has yet to hear
)

// A full output holds its input back, so that a peer which does not read cannot keep asking. But one that
// reads must be heard, even if a feed never lets the queue empty. So when the bytes that were queued at
// the pause have left, the input is owed one turn, which lasts until the high mark has been written again.
type throttle uint8

const (
	neverHolds throttle = iota
	holdsWhenFull
	turnOwed
	inTurn
)

// Output is what has been written and is not with the kernel yet. The zero value is empty.
type Output struct {
	// Front is the bytes that can be sent now: all, or those before the first file range.
	Front buffer.Queue
	files *fileQueue
	// countdown is the bytes that must leave before the input's turn or, in it, that may be written.
	countdown int32
	level     level
	throttle  throttle
	Shut      Shut
	Wait      Wait
}

// Len returns the number of bytes that are queued, those of files too.
func (o *Output) Len() int {
	if o.files == nil {
		return o.Front.Len()
	}
	return int(min(int64(o.Buffered())+o.files.unread, math.MaxInt/2)) // with room for what callers add
}

// Buffered is like Len, for the bytes that are in memory.
func (o *Output) Buffered() int {
	if o.files == nil {
		return o.Front.Len()
	}
	return o.Front.Len() + o.files.behind
}

// Cap returns about how much memory the queue takes up, with shared strings in full.
func (o *Output) Cap() int { return o.Front.Cap() + o.Buffered() - o.Front.Len() }

// Back returns the queue to which the caller is about to write size bytes.
func (o *Output) Back(size int) *buffer.Queue {
	if o.files == nil {
		return &o.Front
	}
	o.files.behind += size
	return &o.files.last.after
}

// Full reports whether the high mark has been reached since the queue was last empty.
func (o *Output) Full() bool { return o.level == full }

// HoldsInput reports whether being full pauses the input.
func (o *Output) HoldsInput() bool { return o.throttle != neverHolds }

// SetHoldsInput says whether being full pauses in.
func (o *Output) SetHoldsInput(in *Input, holds bool) {
	switch {
	case !holds:
		o.throttle, o.countdown = neverHolds, 0
		in.Lift(ByOutput)
	case o.throttle == neverHolds:
		o.throttle = holdsWhenFull
		o.holdIfFull(in)
	}
}

// Wrote follows a write of n bytes that has brought all that is waiting, in any layer, to total.
func (o *Output) Wrote(in *Input, n, total, highWater int) {
	if total >= highWater {
		o.level = full
	}
	if o.throttle == inTurn {
		o.countdown -= min(clamp(n), o.countdown)
		if o.countdown == 0 {
			o.throttle = holdsWhenFull
		}
	}
	o.holdIfFull(in)
}

func (o *Output) holdIfFull(in *Input) {
	if o.level == full && o.throttle == holdsWhenFull {
		in.Pause(ByOutput)
	}
}

func clamp(n int) int32 { return int32(min(n, math.MaxInt32)) }

// Flushing precedes the sending of total bytes. All that was written until now is ahead of the input's turn.
func (o *Output) Flushing(in *Input, total int) {
	if in.Paused(ByOutput) && o.countdown == 0 {
		o.countdown = clamp(total)
	}
}

// Sent follows a send of n bytes that has left some in the queue.
func (o *Output) Sent(in *Input, n int) {
	if o.countdown > 0 && in.Paused(ByOutput) {
		o.countdown -= min(clamp(n), o.countdown)
		if o.countdown == 0 {
			o.oweTurn(in)
		}
	}
}

func (o *Output) oweTurn(in *Input) {
	o.throttle, o.countdown = turnOwed, 0
	in.Lift(ByOutput)
}

// Emptied follows a flush that left nothing, and lets reading resume. watched says that the poller was never
// told of the pause. It will then report any input, so no extra read is needed.
func (o *Output) Emptied(in *Input, watched bool) {
	if o.level == full {
		o.level = drained
	}
	if in.Paused(ByOutput) {
		o.resume(in, watched)
	}
}

func (o *Output) resume(in *Input, watched bool) {
	o.oweTurn(in)
	if watched && !in.Owed() && !in.Hungry() {
		o.throttle = holdsWhenFull
	}
}

// TurnOwed reports whether the input is to be read once, though the output may be full again.
func (o *Output) TurnOwed() bool { return o.throttle == turnOwed }

// BeginTurn starts the turn that is owed. EndTurn must follow.
func (o *Output) BeginTurn(in *Input, highWater int) {
	o.throttle, o.countdown = inTurn, clamp(highWater)
	in.SetUnread(true)
}

// EndTurn lets a full output pause in again.
func (o *Output) EndTurn(in *Input) {
	if o.throttle == inTurn {
		o.throttle, o.countdown = holdsWhenFull, 0
	}
	o.holdIfFull(in)
}

// DrainOwed reports whether the handler has yet to hear that the queue has emptied.
func (o *Output) DrainOwed() bool { return o.level == drained }

// TakeDrain is DrainOwed for the caller that tells it.
func (o *Output) TakeDrain() bool {
	owed := o.DrainOwed()
	if owed {
		o.level = below
	}
	return owed
}

// Refuse follows a write that failed because the peer has gone. It counts as filling
// the queue, so that a producer which writes until that is full comes to an end.
func (o *Output) Refuse() { o.level = full }

// Drop frees the queue, lets in go, and returns the file ranges that were in it. If the queue
// was full, a drain is owed.
func (o *Output) Drop(p *buffer.Pool, in *Input) (files []*File) {
	for o.files != nil {
		files = append(files, o.PopFile())
	}
	o.Front.Discard(p, o.Front.Len())
	o.SetHoldsInput(in, false)
	o.Emptied(in, false)
	return files
}
