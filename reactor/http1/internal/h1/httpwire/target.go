package httpwire

import (
	"bytes"
	"net/http"

	"github.com/evloop/evloop/reactor/http1/internal/message"
)

// splitTarget finds the host and the path in any form of target (RFC 9112, section 3.2).
func (h *RequestHead) splitTarget(data []byte) *Error {
	switch target := h.Target.Of(data); {
	case h.Is(data, http.MethodConnect):
		return ErrConnect
	case string(target) == "*" && h.Is(data, http.MethodOptions):
		return nil
	case target[0] != '/':
		if err := h.splitURL(data); err != nil {
			return err
		}
	}
	if i := bytes.IndexByte(h.Path.Of(data), '?'); i >= 0 {
		h.Path.To = h.Path.From + i
	}
	path := h.Path.Of(data)
	h.Escaped = bytes.IndexByte(path, '%') >= 0
	if h.Escaped && !message.ValidEscapes(path) {
		return ErrEscape
	}
	return nil
}

func (h *RequestHead) splitURL(data []byte) *Error {
	scheme, rest, ok := bytes.Cut(h.Target.Of(data), []byte("://"))
	if !ok || !message.EqualFold(scheme, "http") && !message.EqualFold(scheme, "https") {
		return ErrTargetForm
	}
	h.Host = Span{h.Target.To - len(rest), h.Target.To}
	if i := bytes.IndexAny(rest, "/?"); i >= 0 {
		h.Host.To = h.Host.From + i
	}
	if !message.ValidHost(h.Host.Of(data)) {
		return ErrHost
	}
	h.Path.From = h.Host.To
	return nil
}
