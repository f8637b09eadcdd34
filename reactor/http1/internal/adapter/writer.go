package adapter

import (
	"context"
	"errors"
	"net/http"
	"os"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/evloop/evloop/reactor/http1/internal/exchange"
	"github.com/evloop/evloop/reactor/http1/internal/message"
)

// A responseWriter is the http.ResponseWriter of an adapted request. It is used
// on the handler's goroutine.
type responseWriter struct {
	bridge  *bridge
	request *http.Request
	header  http.Header
	final   http.Header // the headers as they were at WriteHeader
	status  int
	sized   bool
	room    int64 // how much more the Content-Length allows, if sized
	posted  bool  // the loop has been given the header
	buffer  []byte
	err     error

	notifyOnce sync.Once
	gone       chan bool
}

func (w *responseWriter) Header() http.Header { return w.header }

func (w *responseWriter) WriteHeader(code int) {
	switch {
	case w.final != nil || w.err != nil:
		return
	case code == http.StatusSwitchingProtocols && w.bridge.request.head.Proto == message.HTTP2:
		return // HTTP/2 has no such status, and Hijack says why.
	case code == http.StatusSwitchingProtocols:
	case code >= 100 && code < 200:
		fields := interimFields(w.header)
		w.bridge.post(func(x *exchange.Exchange) { x.Interim(code, fields) })
		return
	default:
		exchange.CheckStatus(code)
	}
	w.final, w.status = w.header.Clone(), code
	w.room, w.sized = message.ParseLength(strings.TrimSpace(w.final.Get("Content-Length")))
	if w.gaveUpOnBody() {
		w.final.Set("Connection", "close")
	}
}

var maxBytesReaderType = reflect.TypeOf(http.MaxBytesReader(nil, nil, 0))

// gaveUpOnBody reports whether reading the body failed, or met the limit of an
// [http.MaxBytesReader]. That can tell only net/http's own writer, so we go by its
// traces: it stops after a Read that is given all it asks for, and the handler has
// put it in the request or answers with an error. A wrong guess costs one connection's reuse.
func (w *responseWriter) gaveUpOnBody() bool {
	body := w.bridge.body
	if body == nil {
		return false
	}
	return body.failed.Load() ||
		body.hadMore.Load() && (w.status >= http.StatusBadRequest || reflect.TypeOf(w.request.Body) == maxBytesReaderType)
}

func (w *responseWriter) Write(p []byte) (n int, err error) {
	w.WriteHeader(http.StatusOK)
	if w.err != nil {
		return 0, w.err
	}
	if err := exchange.CheckBody(message.Bodiless(w.status), w.sized, w.room, int64(len(p))); err != nil {
		return 0, err
	}
	w.room -= int64(len(p))
	for n < len(p) && (len(w.buffer) < writeBatch || w.send() == nil) {
		piece := p[n:min(len(p), n+writeBatch-len(w.buffer))]
		w.buffer = append(w.buffer, piece...)
		n += len(piece)
	}
	return n, w.err
}

func (w *responseWriter) Flush() { _ = w.FlushError() } // The next Write returns the error.

// FlushError is the Flush of [http.ResponseController].
func (w *responseWriter) FlushError() error {
	w.bridge.claim.release() // A stream may last for days, and spends them waiting.
	return w.send()
}

// send gives the loop what has been written, and waits until there is room for more.
func (w *responseWriter) send() error {
	if w.err != nil {
		return w.err
	}
	b := w.bridge
	w.err = context.Cause(b.alive)
	if w.err == nil && b.writeDeadline.Passed() {
		w.err = os.ErrDeadlineExceeded
	}
	if w.err == nil {
		w.postBatch()
	}
	for w.err == nil && b.window.used() {
		w.err = b.writeDeadline.Wait(b.alive, b.window.freed)
	}
	if err := w.err; err != nil {
		b.post(func(x *exchange.Exchange) { x.HangUp(err) })
		b.cancel(err)
	}
	return w.err
}

// postBatch sends a copy of the buffer on its way, and empties the buffer.
func (w *responseWriter) postBatch() {
	b, size := w.bridge, cap(w.buffer)
	batch := b.window.take(w.buffer)
	send := w.batch(batch.bytes)
	w.buffer = w.buffer[:0]
	b.post(func(x *exchange.Exchange) {
		b.writeBuffer = size
		b.recount()
		send(x)
		x.Flush()
		b.window.arrived(batch)
		if x.Full() {
			b.claim.release()
		} else {
			b.window.free()
		}
	})
}

// batch returns a function that gives the loop body, after the header if it has not had that.
func (w *responseWriter) batch(body []byte) func(*exchange.Exchange) {
	w.WriteHeader(http.StatusOK)
	status := w.status
	var header []field
	if !w.posted {
		header, w.posted = finalFields(w.final, status, body), true
	}
	return func(x *exchange.Exchange) {
		x.SetStatus(status)
		x.SetVerbatim()
		for _, f := range header {
			x.AddHeader(f.name, f.value)
		}
		_, _ = x.Write(body) // If the client has gone, the context says so.
	}
}

// finish returns a function that completes the reply on the loop.
func (w *responseWriter) finish() func(*exchange.Exchange) {
	switch {
	case w.err != nil:
		return func(*exchange.Exchange) {} // The loop has heard of it.
	case w.bridge.writeDeadline.Passed():
		return func(x *exchange.Exchange) { x.HangUp(os.ErrDeadlineExceeded) }
	}
	send := w.batch(w.buffer)
	trailers := trailerFields(w.final, w.header)
	w.buffer, w.err = nil, context.Canceled
	return func(x *exchange.Exchange) {
		for _, f := range trailers {
			x.AddTrailer(f.name, f.value)
		}
		send(x)
		x.End()
	}
}

// EnableFullDuplex has nothing to do: the body can always be read after writing.
func (w *responseWriter) EnableFullDuplex() error { return nil }

// SetReadDeadline is that of [http.ResponseController].
func (w *responseWriter) SetReadDeadline(at time.Time) error {
	if body := w.bridge.body; body != nil {
		body.deadline.Set(at)
		w.bridge.post((*exchange.Exchange).LiftBodyTimeout)
	}
	return nil
}

// SetWriteDeadline is that of [http.ResponseController]. Merely lifting the deadline leaves WriteTimeout in force,
// or a client could keep a stream for ever by not reading.
func (w *responseWriter) SetWriteDeadline(at time.Time) error {
	w.bridge.writeDeadline.Set(at)
	w.bridge.post(func(x *exchange.Exchange) { x.AllowStall(time.Until(at)) })
	return nil
}

// CloseNotify makes the writer an [http.CloseNotifier].
func (w *responseWriter) CloseNotify() <-chan bool {
	w.notifyOnce.Do(func() {
		w.gone = make(chan bool, 1)
		ctx := w.bridge.ctx
		context.AfterFunc(ctx, func() {
			if !errors.Is(context.Cause(ctx), context.Canceled) { // as it is when the handler returns
				w.gone <- true
			}
		})
	})
	return w.gone
}
