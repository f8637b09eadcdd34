package exchange

import (
	"bytes"
	"io"
	"net/http"
	"runtime/debug"
	"slices"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/exchange/backlog"
	"github.com/evloop/evloop/reactor/http1/internal/exchange/chain"
	"github.com/evloop/evloop/reactor/http1/internal/message"
)

// filterShare is how much body a reply's filters are given in one turn, so that a large one does not hold up the loop.
const filterShare = 32 << 10

// A ReplyHead is what a filter sees of a reply, and may change.
type ReplyHead struct {
	Status int
	Header message.Fields
	Length int64 // of the body, or [message.UnknownLength]; changing it has no effect
}

// A Filter is called when a reply's head is final. If it returns a writer, the body goes through that to out.
type Filter func(head *ReplyHead, out io.Writer) io.WriteCloser

// filtering is the state of a body that goes through filters. Writes go to source, and what comes out of the last
// filter goes to the reply's own queue.
type filtering struct {
	source  backlog.Queue
	writers chain.Chain

	unflushed bool // the writers have been given more since they were last flushed
	scheduled bool // a turn of their own is coming
	finished  bool // they have been closed
}

// AddFilter adds a filter to a draft. The one that is added last is the first to see the reply.
func (x *Exchange) AddFilter(f Filter) {
	if x.Drafting() {
		e := x.more()
		e.filters = append(e.filters, f)
	}
}

func (x *Exchange) filtering() *filtering {
	if !x.reply.filtered {
		return nil
	}
	return x.extra.filtering
}

// runFilters shows the head to the filters once it is final. The body follows in turns of its own, so that the
// writes of one callback are flushed together. Only the start of a whole body follows at once, which is usually all.
func (x *Exchange) runFilters() {
	e := x.extra
	if x.progress >= sent || x.Drafting() || x.reply.life == cutOff || x.running && x.Ended() || e.inFilter {
		return
	}
	if len(e.filters) > 0 {
		x.guardFilters(x.filterHead)
		if x.Ended() && e.filtering != nil {
			x.guardFilters(x.filterBody)
		}
	}
	x.filterSoon()
}

func (x *Exchange) inFilter() bool { return x.extra != nil && x.extra.inFilter }

// guardFilters runs step, and gives up on the reply if a filter fails or panics.
func (x *Exchange) guardFilters(step func() error) {
	var err error
	defer func() {
		if v := recover(); v != nil {
			err = &reactor.PanicError{Value: v, Stack: debug.Stack()}
		}
		if err != nil {
			x.server.loop.ReportError(err)
		}
		if err != nil && x.progress != closed {
			x.Break(err)
		}
		x.extra.inFilter = false
	}()
	x.extra.inFilter = true
	err = step()
}

func (x *Exchange) filterHead() error {
	r, e := &x.reply, x.extra
	head := ReplyHead{Status: x.Status(), Header: bytes.Clone(r.header), Length: message.UnknownLength}
	if x.needsType() {
		head.Header = append(head.Header, message.DefaultType...)
	}
	if length, stated := x.bodyLength(); stated {
		head.Length = length
	}
	switching := head.Status == http.StatusSwitchingProtocols
	e.headShown = true

	var writers chain.Chain
	for _, filter := range slices.Backward(e.filters) {
		out := new(chain.Link)
		writer := filter(&head, out)
		if e.filters == nil || x.progress == closed { // The filter has given up on the reply.
			return nil
		}
		if writer != nil {
			writers.Add(writer, out)
			head.Length = message.UnknownLength
		}
	}
	e.filters = nil // Only now may the head leave.
	if !switching {
		CheckStatus(head.Status)
		r.setStatus(head.Status)
	}
	x.replaceHeader(head.Header)
	if writers.Empty() {
		return nil
	}
	e.filtering = &filtering{source: r.body, writers: writers}
	r.body, r.filtered = backlog.Queue{}, true
	writers.End(&sink{x, e.filtering})
	if !x.sendsBody() {
		e.filtering.source.Drop(&x.server.buffers, nil)
	}
	return nil
}

// replaceHeader gives the reply the headers that its filters have left. Its length is not theirs to set.
func (x *Exchange) replaceHeader(header message.Fields) {
	r := &x.reply
	r.header, r.hasType = r.header[:0], true
	for name, value := range header.All() {
		if !message.EqualFold(name, "Content-Length") {
			r.addHeader(name, value)
		}
	}
}

// filterSoon gives the filters a turn, if they have work and the client is not behind.
func (x *Exchange) filterSoon() {
	f := x.filtering()
	if f == nil || f.scheduled || f.finished || f.source.WaitsForDisk() || f.source.Empty() && !x.Ended() && !f.unflushed {
		return
	}
	if x.reply.body.Len() >= ReplyBuffer || x.progress == begun && (!x.reply.body.Empty() || x.stream.Full()) {
		return // OnReady follows.
	}
	f.scheduled = true
	x.server.loop.SetImmediate(func() {
		f.scheduled = false
		if x.filtering() == f && x.reply.life != cutOff {
			x.guardFilters(x.filterBody)
			x.OnReady()
		}
	})
}

// filterBody gives the filters their share of the body. If that is all for now, it flushes or closes them.
func (x *Exchange) filterBody() error {
	f := x.extra.filtering
	for share := filterShare; share > 0 && !f.source.Empty(); {
		piece, text, err := f.source.Front(&x.server.buffers, x)
		if err != nil {
			return err
		}
		if text != "" {
			piece = x.server.pool.scratch(text[:min(len(text), share)])
		}
		piece = piece[:min(len(piece), share)]
		if len(piece) == 0 {
			break
		}
		if _, err := f.writers.Write(piece); err != nil || x.filtering() != f {
			return err
		}
		f.source.Discard(&x.server.buffers, len(piece))
		f.unflushed, share = true, share-len(piece)
	}
	if x.reply.body.Len() >= ReplyBuffer && !f.source.Empty() {
		x.reply.isStream = true
	}
	switch {
	case !f.source.Empty():
		return nil
	case !x.Ended():
		f.unflushed = false
		return f.writers.Flush()
	case x.short():
		x.NoteCause(ErrCutOff)
		x.fail(message.ErrHandler) // Closing the filters would make what there is look whole.
		return nil
	}
	err := f.writers.Close()
	f.finished = err == nil
	return err
}

// A sink takes what comes out of the last filter.
type sink struct {
	x *Exchange
	f *filtering
}

func (s *sink) Write(p []byte) (int, error) {
	if x := s.x; x.filtering() == s.f && !s.f.finished && x.sendsBody() {
		x.reply.body.Add(&x.server.buffers, p)
	}
	return len(p), nil
}
