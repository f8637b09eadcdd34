package proxy

import (
	"net/http"

	"github.com/evloop/evloop/reactor/http1/internal/message"
)

// This file has the replies that the proxy makes itself.

// refuse answers with an error status, or cuts off a reply that has begun.
// The client is not told the cause, which describes what is behind the proxy.
func (r *relay) refuse(status int, cause error) {
	r.x.NoteCause(cause)
	switch {
	case r.grpc:
		r.failCall(status)
	case r.x.Begun():
		r.release().Fail(message.ErrHandler)
	default:
		r.answerItself(status, http.StatusText(status), nil)
	}
}

// startOver discards the upstream's reply, and what the handler had said of its content.
func (r *relay) startOver() {
	r.takeBack()
	for _, name := range message.ContentFields {
		r.x.RemoveHeader(name)
	}
}

// answerItself sends a reply that no cache may keep.
func (r *relay) answerItself(status int, text string, fields message.Fields) {
	r.startOver()
	fields = append(fields, message.DefaultType+"Cache-Control: no-store\r\n"...)
	if r.answer(Reply{Status: status, Header: fields, Body: []byte(text + "\n")}) {
		r.release().End() // The hook has taken the body away.
	}
}

// failCall ends a gRPC call with the status of gRPC that stands for one of HTTP. That goes in the trailers or, if
// the reply has not begun, in a head that is all of the reply.
func (r *relay) failCall(status int) {
	const internal, unavailable = "13", "14"
	code := unavailable
	if status == http.StatusInternalServerError {
		code = internal
	}
	fields := message.AppendField(message.AppendField(nil, "Grpc-Status", code), "Grpc-Message", http.StatusText(status))
	switch x := r.x; {
	case !x.Begun():
		r.startOver()
		x.AddFields(append(message.Fields("Content-Type: application/grpc\r\n"), fields...), false)
		r.release().EndWithHead()
	case x.Head().Proto == message.HTTP2 && (&message.Head{Fields: x.Header()}).IsGRPC():
		x.AddTrailers(fields)
		r.release().End()
	default: // This client, or the reader of such a reply, may not look at trailers, and would take it for whole.
		r.release().Fail(message.ErrHandler)
	}
}
