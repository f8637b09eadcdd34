package http1

import (
	"container/list"
	"net/http"
	"slices"
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/h1/httpwire"
	"github.com/evloop/evloop/reactor/http1/internal/message"
)

const (
	// requestVersion follows the target of every request that we send.
	requestVersion = " HTTP/1.1\r\n"
	// maxRepeated is how much of a streamed body is kept, so that its request can be sent again.
	maxRepeated = 64 << 10
	// wholeBodyStep is how much of a whole body is copied to a connection at a time.
	wholeBodyStep = 64 << 10
	// continueWait is how long a server has to answer Expect: 100-continue. Not all of them do.
	continueWait = time.Second
)

// A receiver is told what becomes of a trip: it is a [Call], or the proxy's relay. The bytes that
// it is given last for the call only. It may cancel the trip at any time, and then hears no more.
type receiver interface {
	wholeBody() []byte // the request's body, unless that is streamed
	writable()         // more of a streamed body can be written

	interim(status int, fields message.Fields)
	replied(head *httpwire.ReplyHead, fields message.Fields)
	received(piece []byte)
	caughtUp() // the reply is not complete, and all that has arrived of it has been given

	// One of these comes last.
	completed(trailers message.Fields)
	switched(protocol string, rc *reactor.Conn)
	failed(err error, reached progress)
}

// A trip is one request on its way to a server, and the sending half of a client. It outlives
// a connection that fails, so that it can be sent again. A [link] is the receiving half.
type trip struct {
	to receiver

	line    []byte // the request line, and any field that depends on the server
	out     []byte // the rest of the head, and then a streamed body as far as it is kept
	headEnd int    // where in out the head ends
	offers  []byte // the protocols that the request offers to switch to, as a list

	isHead     bool
	idempotent bool
	last       bool // it says Connection: close
	expects    bool // it says Expect: 100-continue
	streamed   bool
	chunked    bool
	ended      bool // the whole body has been written
	forgotten  bool // out has lost its beginning
	paused     bool // the receiver wants none of the reply's body for now

	// A trip is on a link, or in an origin's queue, or idle.
	link    *link
	queue   *list.List
	place   *list.Element  // in queue
	timer   *reactor.Timer // for the wait in the queue, or for 100 Continue
	sent    int            // how much of out, and then of a whole body, the link has been given
	holding bool           // the body waits for 100 Continue
}

// offer adds to the protocols that the server may switch to.
func (t *trip) offer(protocols []byte) {
	if len(t.offers) > 0 && len(protocols) > 0 {
		t.offers = append(t.offers, ", "...)
	}
	t.offers = append(t.offers, protocols...)
}

// endHead completes the head in out with the fields that concern the connection. length is -1 for chunks.
// stated says that a length of 0 is to be sent too.
func (t *trip) endHead(method string, length int64, stated, streamed bool) {
	switch method {
	case http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodPut, http.MethodDelete:
		t.idempotent = true // RFC 9110, section 9.2.2
	}
	t.isHead, t.chunked, t.streamed, t.ended = method == http.MethodHead, length < 0, streamed, !streamed
	switch {
	case t.chunked:
		t.out = append(t.out, "Transfer-Encoding: chunked\r\n"...)
	case length > 0 || stated:
		t.out = httpwire.AppendLength(t.out, length)
	}
	if t.expects {
		t.out = append(t.out, "Expect: 100-continue\r\n"...)
	}
	if t.offers != nil {
		t.out = message.AppendField(append(t.out, "Connection: Upgrade\r\n"...), "Upgrade", t.offers)
	}
	t.out = append(t.out, httpwire.CRLF...)
	t.headEnd = len(t.out)
}

// repeatable reports whether the request may be sent again, although a server may have acted on it.
func (t *trip) repeatable() bool { return t.idempotent && !t.forgotten }

// sendHead starts the request on a new link. Here and below, a write that fails has ended
// the connection, and the link hears of that.
func (t *trip) sendHead() {
	_, _ = t.link.rc.Write(t.line)
	_, _ = t.link.rc.Write(t.out[:t.headEnd])
	t.sent = t.headEnd
}

// begin follows sendHead, once the link is open. Until then the body stays whole, for another server.
func (t *trip) begin() {
	if t.holding = t.expects; t.holding {
		t.timer = t.link.rc.Loop().SetTimeout(continueWait, t.proceed)
		return
	}
	t.sendBody()
}

// proceed ends the wait for 100 Continue.
func (t *trip) proceed() {
	if t.holding {
		t.holding = false
		t.stopTimer()
		t.sendBody()
	}
}

// sendBody sends what there is of the body, and asks for more.
func (t *trip) sendBody() {
	if t.streamed {
		if _ = t.sendKept(); !t.ended && !t.full() {
			t.to.writable()
		}
		return
	}
	for rest := t.to.wholeBody()[t.sent-t.headEnd:]; len(rest) > 0 && !t.full(); {
		n, _ := t.link.rc.Write(rest[:min(len(rest), wholeBodyStep)])
		t.sent, rest = t.sent+n, rest[n:]
	}
}

// sendKept sends the part of a streamed body that is in out, and drops it unless it may be needed again.
func (t *trip) sendKept() error {
	if !t.flowing() {
		return nil
	}
	_, err := t.link.rc.Write(t.out[t.sent:])
	if t.sent = len(t.out); !t.repeatable() || t.sent-t.headEnd > maxRepeated {
		t.out, t.sent, t.forgotten = t.out[:0], 0, true
		if cap(t.out) > maxRepeated {
			t.out = nil
		}
	}
	return err
}

// flowing reports whether the body has somewhere to go.
func (t *trip) flowing() bool { return t.link != nil && t.link.reached > unsent && !t.holding }

func (t *trip) full() bool { return !t.flowing() || t.link.rc.Full() || t.link.rc.Closed() }

// written reports whether the link has been given the whole request.
func (t *trip) written() bool {
	if t.streamed {
		return t.ended && t.sent == len(t.out)
	}
	return t.sent-t.headEnd == len(t.to.wholeBody())
}

// write adds to a streamed body. An error means that the call is about to end.
func (t *trip) write(p []byte) error {
	if len(p) == 0 {
		return nil // An empty chunk would end the body.
	}
	if t.chunked {
		t.out = httpwire.AppendChunkSize(t.out, int64(len(p)))
	}
	if t.forgotten && t.flowing() {
		_ = t.sendKept() // If this fails, so does the next.
		if _, err := t.link.rc.Write(p); err != nil {
			return err
		}
	} else {
		t.out = append(slices.Grow(t.out, len(p)+len(httpwire.CRLF)), p...)
	}
	if t.chunked {
		t.out = append(t.out, httpwire.CRLF...)
	}
	if err := t.sendKept(); err != nil && !t.repeatable() {
		return err
	}
	return nil
}

// end completes a streamed body.
func (t *trip) end(trailers message.Fields) {
	if t.ended = true; t.chunked {
		t.out = httpwire.AppendLastChunk(t.out, trailers)
	}
	_ = t.sendKept()
}

func (t *trip) pause(paused bool) {
	if t.paused != paused {
		if t.paused = paused; t.link != nil {
			t.link.applyPause()
		}
	}
}

func (t *trip) stopTimer() {
	if t.timer != nil {
		t.timer.Stop()
		t.timer = nil
	}
}

// leave takes the trip off its link or out of its queue.
func (t *trip) leave() {
	t.stopTimer()
	if t.queue != nil {
		t.queue.Remove(t.place)
	}
	t.link, t.queue, t.place = nil, nil, nil
}

// cancel gives the trip up, without a word to the receiver.
func (t *trip) cancel() {
	k := t.link
	if k == nil {
		t.leave()
		return
	}
	k.detach()
	k.rc.Abort(nil)
	k.origin.vacate()
}
