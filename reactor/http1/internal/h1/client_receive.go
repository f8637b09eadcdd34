package h1

import (
	"math"
	"net/http"
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/h1/httpwire"
	"github.com/evloop/evloop/reactor/http1/internal/message"
)

// replyState is how far a link has got with its reply.
type replyState struct {
	head  httpwire.ReplyHead
	body  httpwire.Decoder
	given message.Head // what the receiver is shown

	interims     int // the size of the 1xx replies that have come in the second since interimsFrom
	interimsFrom time.Time

	begun      bool // some of it has arrived
	untilClose bool
	paused     bool
}

func (k *link) SetReading(on bool) {
	if k.receiver == nil || k.reply.paused != on {
		return
	}
	k.reply.paused = !on
	switch {
	case k.state != linkInBody: // A head is read in any case.
	case on:
		k.conn.ResumeRead()
	default:
		k.conn.PauseRead()
	}
}

func (k *link) OnData(_ *reactor.Conn, data []byte) (consumed int) {
	if k.receiver == nil {
		k.Retire() // Nothing was asked, so this would pass for the next reply.
		return len(data)
	}
	k.reply.begun = true
	for {
		var n int
		var over bool
		switch {
		case k.state == linkInHead:
			n, over = k.readHead(data[consumed:])
		case k.state == linkInBody && !k.reply.paused:
			n, over = k.readBody(data[consumed:])
		}
		consumed += n
		// If the stream is over, the link may have the next one by now.
		if over || k.receiver == nil {
			return consumed
		}
		if n == 0 {
			break
		}
	}
	if k.state == linkInBody {
		k.receiver.OnCaughtUp()
	}
	return consumed
}

// readHead returns how much of data it has used, and whether that has completed the reply.
func (k *link) readHead(data []byte) (n int, over bool) {
	r := &k.reply
	n, fault := r.head.Parse(data, k.cfg.MaxHeader-r.interims)
	if fault != nil {
		k.fail(badReply(fault))
	}
	if n == 0 {
		return 0, false
	}
	length := r.head.BodyLength()
	r.describe(data, length)
	switch {
	case r.head.Interim():
		r.countInterim(n)
		k.receiver.OnHead(&r.given, false)
	case length == 0:
		k.receiver.OnHead(&r.given, true)
		k.complete(n == len(data) && r.head.Status != http.StatusSwitchingProtocols)
		return n, true
	default:
		k.state, r.body, r.untilClose = linkInBody, httpwire.NewDecoder(length, math.MaxInt64), length == httpwire.UntilClose
		if r.paused {
			k.conn.PauseRead()
		}
		k.receiver.OnHead(&r.given, false)
	}
	return n, false
}

// describe puts the head that has been parsed from data into r.given.
func (r *replyState) describe(data []byte, bodyLength int64) {
	h := &r.given
	h.Status, h.Fields, h.Length, h.HasLength = r.head.Status, r.head.Fields(data), r.head.Length, r.head.HasLength
	switch {
	case h.HasLength:
	case bodyLength == 0:
		h.Length = 0
	default:
		h.Length = message.UnknownLength
	}
	if r.head.HTTP10 {
		h.Proto = message.HTTP10
	}
}

// countInterim gets ready for the head that follows a 1xx reply of the given size. A long job may send those for as
// long as it lasts, so only a flood is refused.
func (r *replyState) countInterim(size int) {
	r.head = httpwire.ReplyHead{ToHead: r.head.ToHead}
	if now := time.Now(); now.Sub(r.interimsFrom) >= time.Second {
		r.interims, r.interimsFrom = 0, now
	}
	r.interims += size
}

func (k *link) readBody(data []byte) (n int, over bool) {
	piece, n, fault := k.reply.body.Next(data, k.cfg.MaxHeader)
	switch {
	case fault != nil:
		k.fail(badReply(fault))
	case k.reply.body.Done():
		k.endBody(piece, n == len(data))
		return n, true
	case len(piece) > 0:
		k.receiver.OnBody(piece)
	}
	return n, false
}

func (k *link) endBody(last []byte, clean bool) {
	k.receiver.OnEnd(last, k.reply.body.Trailers())
	k.complete(clean)
}

// complete closes a stream whose reply has ended, unless the receiver has reset it meanwhile.
// clean says that no bytes have followed the reply.
func (k *link) complete(clean bool) {
	receiver := k.receiver
	if receiver == nil {
		return
	}
	if k.reply.paused {
		k.conn.ResumeRead()
	}
	switch {
	case !k.request.complete: // The rest of its body must not be taken from the next request.
		k.Reset(nil)
	case !clean || k.request.last || !k.reply.head.Reusable() || k.conn.Closed() || k.conn.Queued() > 0:
		_ = k.conn.Close() // It fails only if the connection has closed already.
		k.giveUp()
	default:
		k.receiver, k.state = nil, linkAnswered
	}
	k.reply.given.Fields = nil
	receiver.OnClose(nil)
}
