package http1

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/evloop/evloop/reactor/internal/httpwire"
)

// writeBatch is how much an adapted handler writes for each trip to the loop.
const writeBatch = 32 << 10

// A responseWriter is the http.ResponseWriter of an adapted request. It is used
// on the handler's goroutine, and lends its buffer to the loop only while it waits.
type responseWriter struct {
	bridge *bridge
	header http.Header
	final  http.Header // the headers as they were at WriteHeader
	rules  reply       // the status and length, to check writes against
	buffer []byte
	room   chan struct{} // signalled when the loop can take more; nil until the head is sent
	err    error
}

func (w *responseWriter) Header() http.Header { return w.header }

func (w *responseWriter) WriteHeader(code int) {
	if w.final != nil || code >= 100 && code < 200 {
		return
	}
	checkStatus(code)
	w.final, w.rules.status = w.header.Clone(), code
	w.rules.length, w.rules.sized = httpwire.ParseLength(strings.TrimSpace(w.final.Get("Content-Length")))
}

func (w *responseWriter) Write(p []byte) (n int, err error) {
	w.WriteHeader(http.StatusOK)
	if err := w.rules.admit(int64(len(p))); err != nil {
		return 0, err
	}
	for n < len(p) && w.err == nil {
		if len(w.buffer) == writeBatch && w.FlushError() != nil {
			break
		}
		piece := p[n:min(len(p), n+writeBatch-len(w.buffer))]
		w.buffer = append(w.buffer, piece...)
		n += len(piece)
	}
	return n, w.err
}

func (w *responseWriter) Flush() { _ = w.FlushError() } // The next Write returns the error.

// FlushError is the Flush of [http.ResponseController].
func (w *responseWriter) FlushError() error {
	if w.err == nil {
		w.err = context.Cause(w.bridge.ctx)
	}
	if w.err != nil {
		return w.err
	}
	send, reply := w.batch(), w.bridge.w
	if w.room == nil {
		w.room = make(chan struct{}, 1)
	}
	room := w.room
	w.bridge.post(func() {
		send(reply)
		reply.Flush()
		if !reply.Full() {
			notify(room)
			return
		}
		reply.OnDrain(func() {
			reply.OnDrain(nil)
			notify(room)
		})
	})
	if w.err = w.bridge.await(room); w.err != nil {
		w.buffer = nil // The loop may not have seen it yet.
	}
	w.buffer = w.buffer[:0]
	return w.err
}

// EnableFullDuplex has nothing to do: the body can always be read after writing.
func (w *responseWriter) EnableFullDuplex() error { return nil }

// batch returns a function that gives the loop what it has not had yet.
func (w *responseWriter) batch() func(*Response) {
	w.WriteHeader(http.StatusOK)
	status, body := w.rules.status, w.buffer
	var header []field
	if w.room == nil {
		header = w.head()
	}
	return func(reply *Response) {
		reply.SetStatus(status)
		for _, f := range header {
			reply.AddHeader(f.name, f.value)
		}
		_, _ = reply.Write(body) // If the client has gone, the context says so.
	}
}

type field struct{ name, value string }

// head lists the headers to send, by the conventions of net/http.
func (w *responseWriter) head() []field {
	if _, set := w.final["Content-Type"]; !set && len(w.buffer) > 0 && w.final.Get("Content-Encoding") == "" {
		w.final.Set("Content-Type", http.DetectContentType(w.buffer))
	}
	header := []field{{"Content-Type", ""}} // No default: what is not set is left out.
	if values, set := w.final["Date"]; set && len(values) == 0 {
		header = append(header, field{"Date", ""})
	}
	for _, name := range slices.Sorted(maps.Keys(w.final)) {
		header = appendValues(header, name, w.final[name])
	}
	return header
}

// trailers lists the fields that were announced in Trailer, or named with TrailerPrefix.
func (w *responseWriter) trailers() (trailers []field) {
	for name := range strings.SplitSeq(strings.Join(w.final["Trailer"], ","), ",") {
		name = strings.TrimSpace(name)
		trailers = appendValues(trailers, name, w.header.Values(name))
	}
	for key, values := range w.header {
		if name, ok := strings.CutPrefix(key, http.TrailerPrefix); ok {
			trailers = appendValues(trailers, name, values)
		}
	}
	return trailers
}

// appendValues leaves out an invalid name, as net/http does.
func appendValues(fields []field, name string, values []string) []field {
	if httpwire.IsToken(name) {
		for _, value := range values {
			fields = append(fields, field{name, value})
		}
	}
	return fields
}

// finish returns a function that completes the reply on the loop.
func (w *responseWriter) finish() func(*Response) {
	send, trailers := w.batch(), w.trailers()
	w.buffer, w.err = nil, context.Canceled
	return func(reply *Response) {
		send(reply)
		for _, f := range trailers {
			reply.AddTrailer(f.name, f.value)
		}
		reply.End()
	}
}
