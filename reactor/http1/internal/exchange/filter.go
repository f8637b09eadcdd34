package exchange

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"runtime/debug"
	"slices"

	"github.com/evloop/evloop/reactor"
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
	source  queue
	writers []io.WriteCloser // in the order in which the body passes them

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
		head.Header = append(head.Header, DefaultType...)
	}
	if length, stated := x.bodyLength(); stated {
		head.Length = length
	}
	switching := head.Status == http.StatusSwitchingProtocols
	e.headShown = true

	var writers []io.WriteCloser
	var last *link
	for _, filter := range slices.Backward(e.filters) {
		out := new(link)
		writer := filter(&head, out)
		if e.filters == nil || x.progress == closed { // The filter has given up on the reply.
			return nil
		}
		if writer == nil {
			continue
		}
		if last != nil {
			last.to = writer
		}
		writers, last, head.Length = append(writers, writer), out, message.UnknownLength
	}
	e.filters = nil // Only now may the head leave.
	if !switching {
		CheckStatus(head.Status)
		r.setStatus(head.Status)
	}
	x.replaceHeader(head.Header)
	if writers != nil {
		e.filtering = &filtering{source: r.body, writers: writers}
		last.to, r.body, r.filtered = &sink{x, e.filtering}, queue{}, true
	}
	if writers != nil && !x.sendsBody() {
		e.filtering.source.drop(x, nil)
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
	if f == nil || f.scheduled || f.finished || f.source.waitsForDisk() || f.source.empty() && !x.Ended() && !f.unflushed {
		return
	}
	if x.reply.body.size >= ReplyBuffer || x.progress == begun && (!x.reply.body.empty() || x.stream.Full()) {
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
	for share := filterShare; share > 0 && !f.source.empty(); {
		piece, text, err := f.source.front(x)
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
		if _, err := f.writers[0].Write(piece); err != nil || x.filtering() != f {
			return err
		}
		f.source.discard(x, len(piece))
		f.unflushed, share = true, share-len(piece)
	}
	if x.reply.body.size >= ReplyBuffer && !f.source.empty() {
		x.reply.isStream = true
	}
	switch {
	case !f.source.empty():
		return nil
	case !x.Ended():
		return f.flush()
	case x.short():
		x.NoteCause(ErrCutOff)
		x.fail(message.ErrHandler) // Closing the filters would make what there is look whole.
		return nil
	}
	return f.close()
}

func (f *filtering) flush() error {
	f.unflushed = false
	for _, writer := range f.writers {
		if flusher, ok := writer.(interface{ Flush() error }); ok {
			if err := flusher.Flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *filtering) close() error {
	for _, writer := range f.writers {
		if err := writer.Close(); err != nil {
			return err
		}
	}
	f.finished = true
	return nil
}

// A link is what a filter writes to. Where that leads is known only when the later filters have seen the head.
type link struct{ to io.Writer }

var errEarlyWrite = errors.New("http1: a filter wrote before it had returned its writer")

func (l *link) Write(p []byte) (int, error) {
	if l.to == nil {
		return 0, errEarlyWrite
	}
	return l.to.Write(p)
}

// A sink takes what comes out of the last filter.
type sink struct {
	x *Exchange
	f *filtering
}

func (s *sink) Write(p []byte) (int, error) {
	if x := s.x; x.filtering() == s.f && !s.f.finished && x.sendsBody() {
		x.reply.body.add(&x.server.pool, p)
	}
	return len(p), nil
}
