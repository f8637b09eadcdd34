package exchange

import (
	"errors"
	"math"
	"net"
	"net/http"
	"os"
	"time"
	"unsafe"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/exchange/backlog"
	"github.com/evloop/evloop/reactor/http1/internal/message"
	"github.com/evloop/evloop/reactor/http1/internal/stream"
)

const (
	// ReplyBuffer is how much of a deferred reply is held before it becomes a stream, and its writer is Full.
	ReplyBuffer = 64 << 10
	// minShared is the shortest string that a reply keeps instead of copying it.
	minShared = 2 << 10
	// minAllowance is how much may wait to be sent however low MaxQueued is, so that writers who heed Full have room.
	minAllowance = 512 << 10
)

// ErrNotUpgradable is what Upgrade returns when the request or the reply does not allow it.
var ErrNotUpgradable = errors.New("http1: the request cannot be upgraded")

// Write adds a copy of p to the reply's body.
func (x *Exchange) Write(p []byte) (int, error) {
	r := &x.reply
	if err := r.admit(int64(len(p))); err != nil {
		return 0, err
	}
	if !r.deferred && !r.isStream { // All of it leaves when the handler returns.
		r.body.Add(&x.server.buffers, p)
		return len(p), nil
	}
	rest := p
	if x.flowing() {
		n, err := x.stream.Send(p, false)
		if x.tookAtOnce(n, err) != nil {
			return 0, err
		}
		rest = p[n:]
	}
	x.intake().Add(&x.server.buffers, rest)
	return x.wrote(len(p))
}

// WriteString adds s to the reply's body. A long one is not copied.
func (x *Exchange) WriteString(s string) (int, error) {
	if len(s) < minShared {
		return x.Write(unsafe.Slice(unsafe.StringData(s), len(s))) // Write only reads them.
	}
	if err := x.reply.admit(int64(len(s))); err != nil {
		return 0, err
	}
	rest := s
	if x.flowing() {
		n, err := x.stream.SendString(s, false)
		if x.tookAtOnce(n, err) != nil {
			return 0, err
		}
		rest = s[n:]
	}
	x.intake().AddString(rest)
	return x.wrote(len(s))
}

// tookAtOnce follows a write that went straight to the stream, and returns its error.
func (x *Exchange) tookAtOnce(n int, err error) error {
	x.taken += int64(n)
	if err != nil {
		x.NoteCause(stream.ClientGone(err))
	}
	return err
}

// SendFile adds n bytes of f, from offset, to the reply's body. Unless it returns an error, done runs once, later,
// when f is no longer needed. It may be nil.
func (x *Exchange) SendFile(f *os.File, offset, n int64, done func(error)) error {
	if err := x.reply.admit(n); err != nil {
		return err
	}
	x.intake().AddFile(&backlog.Range{File: f, Offset: offset, Left: n, Done: done})
	_, _ = x.wrote(0) // If the stream has failed, done says so.
	return nil
}

// flowing reports whether a write can go straight to the stream.
func (x *Exchange) flowing() bool {
	return x.progress == begun && x.reply.body.Empty() && !x.reply.filtered
}

// intake returns the queue that writes go to.
func (x *Exchange) intake() *backlog.Queue {
	if f := x.filtering(); f != nil {
		return &f.source
	}
	return &x.reply.body
}

// wrote follows a write of n bytes, and returns its result.
func (x *Exchange) wrote(n int) (int, error) {
	if !x.reply.deferred && !x.reply.isStream {
		return n, nil // All of it leaves when the handler returns.
	}
	if x.gathered() >= ReplyBuffer {
		x.commit()
	}
	if !x.flowing() {
		x.advance()
		if x.overflows() {
			x.NoteCause(stream.ClientGone(reactor.ErrQueueFull))
			x.stream.Abort(reactor.ErrQueueFull)
			return 0, reactor.ErrQueueFull
		}
	}
	x.Full()
	return n, nil
}

// overflows counts what the exchange holds, and reports whether too much is waiting for the client.
func (x *Exchange) overflows() bool {
	waiting := x.recount()
	return waiting > minAllowance && waiting > x.stream.Conn().Config().MaxQueued
}

// gathered returns how much of the body the stream has yet to take.
func (x *Exchange) gathered() int64 {
	size := x.reply.body.Len()
	if f := x.filtering(); f != nil {
		size += f.source.Len()
	}
	return size
}

// Queued returns how many bytes of output are waiting for the client, here and in the connection.
func (x *Exchange) Queued() int {
	return int(min(x.gathered(), math.MaxInt32/2)) + x.stream.Conn().Queued()
}

// Full reports whether the reply's writer should wait. If so, a drain follows.
func (x *Exchange) Full() bool {
	full := x.full()
	x.wantDrain = x.wantDrain || full
	return full
}

func (x *Exchange) full() bool {
	return x.progress == closed || x.stream.Full() || x.gathered() >= ReplyBuffer || x.progress == begun && !x.reply.body.Empty()
}

// offerDrain tells the writers, if the reply has been full and is no longer.
func (x *Exchange) offerDrain() {
	if !x.wantDrain || !x.reply.deferred || x.Ended() || x.full() {
		return
	}
	if x.owner != nil {
		x.wantDrain = false
		x.callSoon(x.owner.Drained)
	}
	if x.extra != nil {
		for _, fn := range x.extra.onDrain {
			x.wantDrain = false
			x.callSoon(fn)
		}
	}
}

// AllowStall lets the client take none of the reply for d, if that is longer than the server's WriteTimeout.
func (x *Exchange) AllowStall(d time.Duration) { x.stream.AllowStall(d) }

// Defer keeps the reply open after the handler returns, and lets user code keep the handle.
func (x *Exchange) Defer() {
	x.reply.deferred, x.outlives = true, true
	x.keep()
}

// Flush makes the head final, and sends it with the body so far. From then on each write is sent as it is made.
func (x *Exchange) Flush() {
	if x.Drafting() {
		x.commit()
		x.advance()
		x.recount()
	}
}

// commit makes a draft a stream. It stays one even if it ends while it waits its turn, so that its framing does not
// depend on timing.
func (x *Exchange) commit() {
	if r := &x.reply; r.life == drafting {
		r.life, r.isStream = flushed, true
	}
}

// End completes the reply.
func (x *Exchange) End() {
	x.end()
	x.advance()
	x.recount()
}

func (x *Exchange) end() {
	x.reply.life = max(x.reply.life, ended)
	if x.owner != nil || x.body != nil {
		x.dismissOwner(net.ErrClosed)
		x.stopBody()
	}
}

// Interim sends a 1xx reply other than 101, as soon as it is this exchange's turn. All but 100 Continue are only
// hints, so a client that is behind is spared them.
func (x *Exchange) Interim(status int, fields message.Fields) {
	isHint := status != http.StatusContinue
	if !isHint {
		x.head.Expects = false
	}
	switch {
	case x.progress != unsent || x.Ended() || isHint && (!x.Drafting() || x.full()):
	case (x.extra == nil || len(x.extra.interims) == 0) && x.stream.Ready():
		x.sendInterim(interim{status, fields})
	case !isHint || len(x.more().interims) < maxInterims:
		e := x.more()
		e.interims = append(e.interims, interim{status, append(message.Fields(nil), fields...)})
	}
}

// maxInterims bounds the hints that wait behind earlier replies.
const maxInterims = 16

// Upgrade ends the reply as 101 Switching Protocols, and has take called with the connection once that has left.
// If the client goes first, take is never called.
func (x *Exchange) Upgrade(protocol string, take func(*reactor.Conn)) error {
	fields := x.head.Fields
	asked := x.head.Upgrades && fields.HasToken("Connection", "upgrade") && fields.HasToken("Upgrade", protocol)
	if !asked || !x.Drafting() || x.body != nil && !x.body.complete {
		return ErrNotUpgradable
	}
	x.RemoveHeader("Upgrade")
	x.RemoveHeader("Connection")
	x.AddHeader("Upgrade", protocol)
	x.AddHeader("Connection", "Upgrade")
	x.reply.setStatus(http.StatusSwitchingProtocols)
	x.reply.handsOver, x.outlives = true, true
	x.more().takeOver = func(c *reactor.Conn, _ string) { take(c) }
	x.End()
	return nil
}

// Hijack ends the reply where it is, and has take called with the connection once what was written has left.
// withHead says whether the head is to be sent. If the client goes first, the delegate is told instead.
// The request must be one of HTTP/1, and sentAhead is as for [stream.Sole].
func (x *Exchange) Hijack(withHead bool, take func(c *reactor.Conn, sentAhead string)) {
	e := x.more()
	e.takeOver, e.headless, x.reply.handsOver = take, !withHead, true
	if !withHead {
		x.reply.setStatus(http.StatusSwitchingProtocols)
		e.filters = nil
	}
	x.commit()
	x.reply.life = ended
	x.advance()
}
