package h2

import (
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/h2/fields"
	"github.com/evloop/evloop/reactor/http1/internal/h2/frame"
	"github.com/evloop/evloop/reactor/http1/internal/h2/strain"
)

const (
	// workPerTurn is how much one connection's input may cost before the others have their turn.
	// Each frame counts for one, and for one more with each bytesPerWork of fields that it decodes to.
	workPerTurn  = 256
	bytesPerWork = 256

	// A field block may come in freeFragments frames, and one more for each bytesPerFragment.
	freeFragments    = 128
	bytesPerFragment = 256
)

var (
	errFragments    = frame.Excess("a field block comes in too many frames")
	errPreface      = frame.Violation("the connection does not begin with HTTP/2's preface")
	errInterleaved  = frame.Violation("CONTINUATION must directly follow the start of its block")
	errNeverOpened  = frame.Violation("a frame is for a stream that was never opened")
	errSelf         = frame.Violation("a stream depends on itself")
	errNoIncrement  = frame.Violation("a window is updated by nothing")
	errDataTooEarly = frame.Violation("data came before the head")
	errClosed       = &frame.Error{Code: frame.StreamClosed, Reason: "a frame is for a stream that has ended"}
	errPastWindow   = &frame.Error{Code: frame.FlowControlError, Reason: "data is past its stream's window"}
)

// input is how far a connection has got with the frames that arrive.
type input struct {
	decoder fields.Decoder

	// A DATA frame is handed on as it arrives. Every other frame is left unconsumed until it is whole.
	dataLeft, paddingLeft int
	dataStream            uint32
	inData, dataEnds      bool

	// blockStart is the HEADERS frame of a block that is incomplete, and has no Stream otherwise.
	blockStart frame.Header
	blockSince time.Duration
	fragments  []byte // what has arrived of a block that has CONTINUATION frames
	continued  int    // how many of its frames those are

	owedWindow   int    // DATA that has arrived since the connection's window was last given back
	grownWindows int    // what the streams' windows have grown by, together
	fed          uint32 // the stream that is owed OnCaughtUp
	lastAccepted uint32 // the highest stream that the peer has opened, and that we have not turned away
	batch        uint32 // counts the calls of OnData
	pings        int    // that we have sent since a part of a message last came
	work         int    // done in this one: see workPerTurn

	preface         uint8 // how much of it is still to come
	settled         bool  // the peer's first SETTINGS have come
	reading         bool  // OnData is running
	pinged          bool  // in this batch
	dependsOnItself bool  // as blockStart says
}

// OnData implements [reactor.Handler].
func (c *conn) OnData(rc *reactor.Conn, data []byte) (consumed int) {
	c.heardAt, c.reading, c.pinged, c.work = c.now(), true, false, 0
	c.batch++
	for consumed < len(data) && !c.ended {
		if c.work >= workPerTurn {
			rc.Yield()
			break
		}
		n, err := c.read(data[consumed:])
		if err == nil {
			err = c.strain.Excess()
		}
		if err != nil {
			c.fail(err)
		}
		if n == 0 {
			break
		}
		consumed += n
		c.work++
	}
	c.catchUp()
	c.giveTurns()
	c.reading = false
	return consumed
}

// read takes the next frame, or the next part of one, off p. It returns 0 if more has to arrive first.
func (c *conn) read(p []byte) (n int, err *frame.Error) {
	switch {
	case c.inData:
		return c.readData(p), nil
	case c.paddingLeft > 0:
		n = min(len(p), c.paddingLeft)
		c.paddingLeft -= n
		return n, nil
	case c.preface > 0:
		return c.readPreface(p)
	case len(p) < frame.HeaderSize:
		return 0, nil
	}
	h, p := frame.ParseHeader(p), p[frame.HeaderSize:]
	if err := c.admit(h); err != nil {
		return 0, err
	}
	if h.Stream != c.fed {
		c.catchUp()
	}
	switch {
	case c.ended:
		return 0, nil
	case h.Type == frame.Data && len(p) >= h.Lead():
		if err := c.beginData(h, p); err != nil {
			return 0, err
		}
		return frame.HeaderSize + h.Lead() + c.readData(p[h.Lead():]), nil
	case len(p) >= h.Length:
		return frame.HeaderSize + h.Length, c.onFrame(h, p[:h.Length], p[h.Length:])
	case h.Type == frame.Headers:
		c.awaitBlock(h)
	}
	return 0, nil
}

func (c *conn) readPreface(p []byte) (n int, err *frame.Error) {
	rest := Preface[len(Preface)-int(c.preface):]
	n = min(len(p), len(rest))
	if string(p[:n]) != rest[:n] {
		return 0, errPreface
	}
	c.preface -= uint8(n)
	return n, nil
}

// admit checks that a frame may come next.
func (c *conn) admit(h frame.Header) *frame.Error {
	switch continues := h.Type == frame.Continuation; {
	case !c.settled && (h.Type != frame.Settings || h.Has(frame.Ack)):
		return errPreface
	case continues != (c.continued > 0), continues && h.Stream != c.blockStart.Stream:
		return errInterleaved
	}
	return h.Check()
}

// onFrame takes a whole frame that is not DATA. next is the input that follows it.
func (c *conn) onFrame(h frame.Header, payload, next []byte) *frame.Error {
	switch h.Type {
	case frame.Headers, frame.Continuation:
		return c.onFragment(h, payload, next)
	case frame.Reset:
		return c.onReset(h.Stream, frame.ParseCode(payload))
	case frame.Settings:
		return c.onSettings(h, payload)
	case frame.Ping:
		c.onPing(h, payload)
	case frame.WindowUpdate:
		return c.onWindowUpdate(h.Stream, int(frame.Uint31(payload)))
	case frame.GoAway:
		c.strain.Add(c.heardAt, strain.Wasteful)
		last, code, reason := frame.ParseGoAway(payload)
		c.role.onGoAway(last, goneAway(code, reason))
	default:
		c.strain.Add(c.heardAt, strain.Cheap)
		if h.DependsOnItself(payload) {
			return errSelf
		}
	}
	return nil
}

// awaitBlock notes that a field block has begun to arrive. Nothing else can until it is complete.
func (c *conn) awaitBlock(start frame.Header) {
	if c.blockStart.Stream == 0 {
		c.blockStart, c.blockSince = start, c.heardAt
		c.wakeBy(c.role.onTime(c.heardAt))
	}
}

func (c *conn) onFragment(h frame.Header, payload, next []byte) *frame.Error {
	size, err := h.Content(payload)
	if err != nil {
		return err
	}
	block, start := payload[h.Lead():][:size], h
	if h.Type == frame.Headers {
		c.dependsOnItself = h.DependsOnItself(payload)
	}
	if c.continued > 0 || !h.Has(frame.EndHeaders) {
		if err := c.gather(h, block); err != nil || !h.Has(frame.EndHeaders) {
			return err
		}
		block, start = c.takeFragments(), c.blockStart
	}
	if c.blockStart.Stream == 0 {
		c.blockSince = c.heardAt
	}
	c.blockStart.Stream = 0
	if s := c.streams.get(start.Stream); s != nil && s.headHeard {
		return c.onTrailers(start, block)
	}
	return c.role.onHead(start, block, next)
}

// gather keeps a part of a block that comes in several frames.
func (c *conn) gather(h frame.Header, part []byte) *frame.Error {
	c.continued++
	switch {
	case len(c.fragments)+len(part) > c.decoder.Limits.List():
		return fields.ErrListSize
	case c.continued > freeFragments+len(c.fragments)/bytesPerFragment:
		return errFragments
	}
	before := cap(c.fragments)
	c.fragments = append(c.fragments, part...)
	c.rc.Charge(cap(c.fragments) - before)
	c.awaitBlock(h)
	return nil
}

func (c *conn) takeFragments() []byte {
	block := c.fragments
	c.rc.Charge(-cap(block))
	c.fragments, c.continued = nil, 0
	return block
}

// decode fills c.section from a block.
func (c *conn) decode(kind fields.Kind, start frame.Header, block []byte) *frame.Error {
	err := c.decoder.Decode(&c.section, kind, block, start.Has(frame.EndStream))
	c.work += c.section.Size() / bytesPerWork
	if c.dependsOnItself {
		c.section.Malformed = errSelf
	}
	return err
}

// onStrayBlock takes a block for a stream that has closed. It must be decoded even so, as it may change the table.
func (c *conn) onStrayBlock(start frame.Header, block []byte) *frame.Error {
	switch {
	case c.neverOpened(start.Stream):
		return errNeverOpened
	case start.Stream > c.lastReset:
		return errClosed
	}
	c.noteLingerer(start.Stream, 0, start.Has(frame.EndStream))
	c.strain.Add(c.heardAt, strain.Cheap)
	return c.decode(fields.Trailers, start, block)
}

func (c *conn) onTrailers(start frame.Header, block []byte) *frame.Error {
	if err := c.decode(fields.Trailers, start, block); err != nil {
		return err
	}
	switch s, section := c.streams.get(start.Stream), &c.section; {
	case s.cut:
		c.strain.Add(c.heardAt, strain.Cheap)
	case s.endHeard:
		s.reject(errClosed)
	case section.Malformed != nil:
		s.reject(section.Malformed)
	case s.inflow.expected > 0:
		s.reject(fields.ErrBodyLength)
	case section.Refusal == nil || s.inflow.discards:
		s.arrive(nil, true, section.Head.Fields)
	case c.isLink:
		s.reject(&frame.Error{Code: frame.Cancel, Reason: section.Refusal.Reason})
	default:
		s.endHeard = true
		s.refuse(nil, section.Refusal)
	}
	return nil
}

// beginData takes the start of a DATA frame.
func (c *conn) beginData(h frame.Header, payload []byte) *frame.Error {
	size, err := h.Content(payload)
	switch {
	case err != nil:
		return err
	case c.neverOpened(h.Stream):
		return errNeverOpened
	}
	end := h.Has(frame.EndStream)
	c.inData, c.dataStream, c.dataLeft, c.dataEnds, c.paddingLeft = true, h.Stream, size, end, h.Length-h.Lead()-size
	c.returnConnWindow(h.Length)
	s := c.streams.get(h.Stream)
	if size == 0 && !end {
		c.strain.Add(c.heardAt, strain.Wasteful)
	}
	switch {
	case s == nil && h.Stream > c.lastReset:
		c.strain.Add(c.heardAt, strain.Wasteful)
		c.sendReset(h.Stream, frame.StreamClosed)
	case s == nil || s.cut:
		c.noteLingerer(h.Stream, h.Length, end)
		if size == 0 && end {
			c.strain.Add(c.heardAt, strain.Cheap)
		}
	case s.endHeard:
		s.reject(errClosed)
	case !s.headHeard:
		s.reject(errDataTooEarly)
	case h.Length > s.inflow.open:
		s.reject(errPastWindow)
	case !fitsLength(s.inflow.expected, size, end):
		s.reject(fields.ErrBodyLength)
	default:
		s.inflow.open -= h.Length
		s.inflow.owed += h.Length - size
	}
	return nil
}

// fitsLength reports whether size more bytes suit a body of which expected are to come. That may be unknown.
func fitsLength(expected int64, size int, end bool) bool {
	return expected < 0 || int64(size) == expected || int64(size) < expected && !end
}

// readData hands on as much of a DATA frame as p has, and returns how much that is.
func (c *conn) readData(p []byte) int {
	piece := p[:min(len(p), c.dataLeft)]
	c.dataLeft -= len(piece)
	c.inData = c.dataLeft > 0
	if s := c.streams.get(c.dataStream); s != nil && !s.cut {
		s.arrive(piece, c.dataEnds && !c.inData, nil)
	}
	return len(piece)
}

// catchUp tells the stream that was last given something that no more has come for now.
func (c *conn) catchUp() {
	if c.fed == 0 {
		return
	}
	s := c.streams.get(c.fed)
	c.fed = 0
	if s != nil && !s.endHeard && !s.inflow.discards {
		s.receiver.OnCaughtUp()
	}
}
