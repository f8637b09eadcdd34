package exchange

import (
	"errors"
	"fmt"
	"time"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/exchange/backlog"
)

// An Outcome is how an exchange ended. The public type of the same name describes its fields.
type Outcome struct {
	Status   int
	Bytes    int64
	Start    time.Time
	Duration time.Duration
	Err      error
	Upstream string
}

// OnClose implements [stream.Receiver].
func (x *Exchange) OnClose(err error) {
	if err != nil {
		x.reportOverflow(err)
		x.NoteCause(err)
		x.taken -= x.stream.Unsent()
		x.abandon(err)
	}
	x.retire(err)
}

// reportOverflow reports a whole reply that was too large for its connection. The handler's writes all succeeded,
// so nobody else would hear of that.
func (x *Exchange) reportOverflow(err error) {
	if loop := x.server.loop; x.cause == nil && x.progress != unsent && !x.reply.isStream && errors.Is(err, reactor.ErrQueueFull) {
		report := fmt.Errorf("http1: a reply of %d bytes is too large to send without streaming: %w", x.reply.written, err)
		loop.NextTick(func() { loop.ReportError(report) })
	}
}

// SetUpstream names the server that the request was passed on to.
func (x *Exchange) SetUpstream(name string) { x.upstream = name }

// Exempt leaves the exchange out of the inspector's numbers.
func (x *Exchange) Exempt() { x.exempt = true }

// retire follows the end of the stream. It runs no user code, so the OnDone functions have to wait.
func (x *Exchange) retire(cause error) {
	s := x.server
	x.answered = x.progress != unsent
	x.progress, x.reply.life = closed, max(x.reply.life, ended)
	if r := &x.reply; !r.body.Light() || r.filtered {
		x.dropReply(cause)
	}
	if x.body != nil {
		x.body.stopTimer()
	}
	if !x.kept && !x.running && !s.wires.Timed {
		x.recycle()
		return
	}
	if x.running {
		x.keep()
	}
	if b := x.body; !x.kept && b != nil && b.borrowed {
		b.whole, b.borrowed = nil, false
	}
	x.copyRequest()
	x.stream.Hold(0, 0)
	s.unreported = append(s.unreported, x)
	if !s.reportDue {
		s.reportDue = true
		s.loop.NextTick(s.reportTick)
	}
}

// report tells of the exchanges that have ended. It runs only where user code may.
func (s *Server) report() {
	if len(s.unreported) > 0 {
		s.reportEach()
	}
}

func (s *Server) reportEach() {
	for i := 0; i < len(s.unreported); i++ { // An OnDone function may end more.
		x := s.unreported[i]
		s.unreported[i] = nil
		x.report()
	}
	s.unreported = s.unreported[:0]
}

func (x *Exchange) report() {
	s, outcome := x.server, x.outcome()
	if s.stats != nil && !x.exempt {
		s.stats.Record(x.pattern, outcome.Status, outcome.Duration)
	}
	if e := x.extra; e != nil {
		x.tellAborted() // if their tick has not come yet
		if e.cancel != nil {
			e.cancel(outcome.Err)
		}
		for i := 0; i < len(e.onDone); i++ { // One may add another.
			reactor.AttributeRequest(s.loop, e.onDone[i])
			x.tell(func() { e.onDone[i](outcome) })
		}
	}
	if s.cfg.OnDone != nil {
		x.tell(func() { s.cfg.OnDone(x.handle, outcome) })
	}
	if !x.kept {
		x.recycle()
		return
	}
	// Whoever keeps the handle can read the request, and needs nothing else.
	e := x.more()
	e.onDrain, e.onShutdown, e.onDone, e.filters = nil, nil, nil, nil
	if e.aborted == nil { // Otherwise an OnDone function may have added one, which is still to be called.
		e.onAbort = nil
	}
	e.outcome, e.conn = new(outcome), x.stream.Conn()
	x.reply.header, x.reply.trailers, x.reply.body = nil, nil, backlog.Queue{}
	x.releaseStream()
}

// tell runs an OnDone function, whose panic is only reported.
func (x *Exchange) tell(fn func()) {
	defer func() {
		x.running = false
		x.panicked(recover())
	}()
	x.running = true
	fn()
}

func (x *Exchange) outcome() Outcome {
	outcome := Outcome{Err: x.cause, Upstream: x.upstream, Bytes: max(x.taken, 0)}
	if x.answered {
		outcome.Status = x.Status()
	}
	switch {
	case x.server.wires.Timed:
		outcome.Start = x.stream.Began()
	case x.extra != nil:
		outcome.Start = x.extra.watched
	}
	if !outcome.Start.IsZero() {
		outcome.Duration = time.Since(outcome.Start)
	}
	return outcome
}

// releaseStream gives up the stream of a kept exchange, unless somebody is still at work on the request.
func (x *Exchange) releaseStream() {
	if x.extra.workers == 0 && x.stream != nil {
		x.stream.Release()
		x.stream = nil
	}
}

// recycle cuts user code off from x, and keeps x for a later request.
func (x *Exchange) recycle() {
	s := x.server
	x.stream.Release()
	if x.body != nil {
		*x.body = inbound{}
		s.pool.spare, x.body = x.body, nil
	}
	if x.outlives {
		x.handle.x = s.finished
	} else {
		x.handle.x = s.forgotten
	}
	s.pool.put(x)
}
