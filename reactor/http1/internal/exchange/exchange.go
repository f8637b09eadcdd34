package exchange

import (
	"net"
	"net/http"
	"runtime/debug"
	"slices"
	"unsafe"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/message"
	"github.com/evloop/evloop/reactor/http1/internal/stream"
)

// progress is how much of an exchange's reply its stream has. It only moves down this list.
type progress uint8

const (
	unsent progress = iota
	begun           // the stream has the head
	sent            // it has the whole reply
	closed          // it has closed, or has been reset
)

// An Exchange is one request and its reply. The request's bytes stay in the wire's buffer while the handler runs,
// and are copied only if the exchange lasts longer.
type Exchange struct {
	server *Server
	stream stream.Served // nil once it has been released
	handle *Handle
	head   *message.Head // the wire's, or else ownHead
	reply  reply

	ownHead message.Head
	store   []byte // where the head's bytes and a short body are copied to

	state
}

// state is the part of an exchange that each request begins with zeroed.
type state struct {
	body  *inbound // nil if the request has none
	extra *extra
	owner Delegate
	cause error // the first thing that went wrong

	pattern  string // of the route that matched
	upstream string // that a proxy passed the request on to
	taken    int64  // how much body the stream has taken
	lent     int    // what the owner holds in memory for this exchange

	progress  progress
	running   bool // a handler has been called, and has not yet returned
	outlives  bool // the reply has been deferred at some time, so its handle may be used after it
	kept      bool // user code may read the request after the end, so the exchange is not used again
	wantDrain bool // a writer has seen the reply full
	exempt    bool // it is left out of the inspector's numbers
	answered  bool // the head had left when the stream closed
}

// A Delegate finishes a reply after the handler has returned, as the proxy does.
type Delegate interface {
	// Drained says that the reply has stopped being full. It comes as a callback of its own.
	Drained()
	// Aborted says that the reply is over, because it has become impossible or because somebody else has ended it.
	// It comes at once, perhaps inside any method of the exchange, which may serve another request afterwards.
	Aborted(cause error)
}

// Delegate defers the reply, and has d told what becomes of it. d calls Undelegate before it ends the reply.
func (x *Exchange) Delegate(d Delegate) { x.reply.deferred, x.outlives, x.owner = true, true, d }

// Undelegate has the delegate told nothing more.
func (x *Exchange) Undelegate() { x.owner, x.lent = nil, 0 }

// Owner returns the reply's delegate, or nil.
func (x *Exchange) Owner() Delegate { return x.owner }

// PassOn goes before a handler gives the exchange to another. A delegate loses it, so that no two ever write one reply.
func (x *Exchange) PassOn() {
	if x.extra != nil {
		x.extra.handlers++
	}
	if x.owner != nil {
		x.takeBack()
	}
}

func (x *Exchange) takeBack() {
	x.dismissOwner(net.ErrClosed)
	if b := x.body; b != nil && b.taker != nil {
		b.taker, b.onTruncated = func([]byte, bool) {}, nil
	}
}

// Handle returns what user code knows the exchange by.
func (x *Exchange) Handle() *Handle { return x.handle }

// Loop returns the loop that the exchange runs on.
func (x *Exchange) Loop() *reactor.Loop { return x.server.loop }

// Reserve keeps a pipeline's next request waiting until this exchange has ended.
func (x *Exchange) Reserve() { x.stream.Reserve() }

// NoteCause keeps the first thing that went wrong, for the [Outcome].
func (x *Exchange) NoteCause(err error) {
	if x.cause == nil {
		x.cause = err
	}
}

// Continue runs a handler as the server does: the reply ends when it returns, unless it has deferred that, and a
// panic costs only this reply. Inside another handler, both are left to the outermost.
func (x *Exchange) Continue(handler func(*Handle)) {
	x.reply.deferred = false
	if x.running {
		handler(x.handle)
		return
	}
	x.run(handler)
	if x.reply.deferred {
		x.awaitEnd()
	} else {
		x.end()
	}
	x.advance()
	if x.progress != closed {
		x.copyRequest()
		x.recount()
	}
}

func (x *Exchange) run(handler func(*Handle)) {
	defer func() {
		if x.running { // The handler has not returned, and only then is recover worth its cost.
			x.running = false
			x.panicked(recover())
		}
	}()
	x.running = true
	handler(x.handle)
	x.running = false
}

// awaitEnd follows a handler that has deferred its reply.
func (x *Exchange) awaitEnd() {
	if x.Ended() {
		return
	}
	if x.gathered() >= ReplyBuffer {
		x.commit()
	}
	if x.reply.closes {
		x.stream.Reserve() // Nothing that follows on the connection would be answered.
	}
	if x.server.loop.ShuttingDown() {
		x.OnShutdown()
	}
}

// Call runs one of the handler's callbacks, unless the reply is over. A panic costs only this reply.
func (x *Exchange) Call(fn func()) {
	if !x.Ended() {
		x.guard(fn)
	}
}

func (x *Exchange) guard(fn func()) {
	defer func() { x.panicked(recover()) }()
	fn()
}

// callSoon is Call as a callback of its own.
func (x *Exchange) callSoon(fn func()) {
	loop, handle := x.server.loop, x.handle
	loop.SetImmediate(func() {
		if x := handle.Open(); x != nil {
			reactor.AttributeRequest(loop, fn)
			x.Call(fn)
		}
	})
}

// panicked reports what recover returned, unless that is nil, and fails a reply that is still open.
func (x *Exchange) panicked(recovered any) {
	if recovered == nil {
		return
	}
	err := &reactor.PanicError{Value: recovered, Stack: debug.Stack()}
	x.server.loop.ReportError(err)
	if !x.Ended() {
		x.NoteCause(err)
		x.abandon(ErrCutOff)
		x.fail(message.ErrHandler)
		x.advance()
	}
}

// Refuse gives up on the handler's reply, tells the handler so, and answers with why instead. Headers that do not
// describe the old reply stay. If that has begun, it is cut off.
func (x *Exchange) Refuse(why *message.Refusal) {
	x.abandon(why)
	kept := x.reply.header.ForRefusal()
	x.fail(why)
	if _, _, ok := kept.Find("Retry-After"); ok {
		x.reply.header = x.reply.header.Remove("Retry-After")
	}
	_, _, x.reply.hasDate = kept.Find("Date")
	x.reply.header = append(x.reply.header, kept...)
	x.advance()
}

// Fail is Refuse by the handler itself, which is not told. No header stays.
func (x *Exchange) Fail(why *message.Refusal) {
	x.dismissOwner(net.ErrClosed)
	x.fail(why)
	x.advance()
}

// HangUp ends the stream where the reply has got to, even if that is nowhere.
func (x *Exchange) HangUp(cause error) {
	x.NoteCause(cause)
	x.dismissOwner(net.ErrClosed)
	x.cut()
	x.advance()
}

// fail replaces the reply with an error status or, if it is too late for one, cuts it off.
func (x *Exchange) fail(why *message.Refusal) {
	x.NoteCause(why)
	if x.progress != unsent {
		x.cut()
		return
	}
	if x.inFilter() {
		x.extra.filters = nil // Their head is no longer the reply's.
	}
	x.dropReply(why)
	x.reply.restart()
	x.reply.setStatus(why.Status)
	x.reply.life = ended
	x.reply.written = int64(len(why.Reason) + 1)
	x.reply.body.Add(&x.server.buffers, []byte(why.Reason+"\n"))
	if why.Status == http.StatusServiceUnavailable {
		x.reply.addHeader("Retry-After", "1")
	}
	x.stopBody()
}

func (x *Exchange) cut() {
	x.reply.life = cutOff
	x.stopBody()
}

// abandon tells the handler and the delegate that their reply has become impossible.
func (x *Exchange) abandon(cause error) {
	if !x.Ended() {
		x.outlives = true
		x.abort(cause)
	}
	x.dismissOwner(cause)
}

func (x *Exchange) dismissOwner(cause error) {
	if owner := x.owner; owner != nil {
		x.Undelegate()
		owner.Aborted(cause)
	}
}

// keep says that user code may use the handle after the exchange has ended.
func (x *Exchange) keep() {
	if !x.kept {
		x.kept = true
		x.server.handles.abandon()
	}
}

// copyRequest moves the request out of the wire's buffer, if it is still there.
func (x *Exchange) copyRequest() {
	if x.head != &x.ownHead {
		x.ownHead, x.head = *x.head, &x.ownHead
		x.store = x.head.MoveTo(slices.Grow(x.store[:0], x.head.Size()))
	}
	if b := x.body; b != nil && b.borrowed {
		b.borrowed = false
		from := len(x.store)
		x.store = append(x.store, b.whole...)
		b.whole = x.store[from:]
	}
}

// Lend says how much memory the delegate holds for this exchange, so that it is counted.
func (x *Exchange) Lend(bytes int) {
	x.lent = bytes
	if !x.running { // Otherwise the handler's return counts it.
		x.recount()
	}
}

// unseenMemory is counted for the small things that a waiting exchange keeps alive, and that it cannot measure: its
// timers, its handler's closures, and what the allocator rounds up. They add up, as a connection can have many streams.
const unseenMemory = 1024

// recount tells the stream, and through it the loop's account, what x holds. It returns how many bytes are waiting
// to be sent by all the streams that share its allowance.
func (x *Exchange) recount() (allWaiting int) {
	if x.progress == closed {
		return 0
	}
	r := &x.reply
	memory := int(unsafe.Sizeof(*x)) + unseenMemory + x.lent + cap(x.store) + x.body.memory() + cap(r.header) + cap(r.trailers) + r.body.Memory()
	if x.extra != nil {
		memory += int(unsafe.Sizeof(*x.extra))
	}
	waiting := len(x.store) + len(r.header) + r.body.Buffered()
	if f := x.filtering(); f != nil {
		memory, waiting = memory+f.source.Memory(), waiting+f.source.Buffered()
	}
	return x.stream.Hold(memory, waiting)
}
