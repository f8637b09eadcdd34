package h1

import (
	"net"
	"net/http"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/h1/httpwire"
	"github.com/evloop/evloop/reactor/http1/internal/message"
)

const (
	// requestStep is how much of a request's body is copied to the connection at a time.
	requestStep = 64 << 10
	// maxKeptHead is the largest buffer that a link keeps between requests.
	maxKeptHead = 4 << 10
)

// requestState is how far a link has got with its request.
type requestState struct {
	chunked        bool
	last           bool // no request may follow it
	awaitsContinue bool // it says Expect: 100-continue, and none of its body has been sent
	complete       bool
}

func (k *link) Ready() bool { return k.receiver != nil }

func (k *link) Full() bool { return k.conn.Full() || k.conn.Closed() }

func (k *link) OnDrain(*reactor.Conn) {
	if k.receiver != nil {
		k.receiver.OnReady()
	}
}

func (k *link) SendHead(h *message.Head, body []byte, end bool) int {
	if k.receiver == nil {
		return 0
	}
	k.request = requestState{chunked: h.Length < 0 || h.Trailers, last: h.Close, awaitsContinue: h.Expects}
	k.reply.head.ToHead = h.Is(http.MethodHead)

	out := append(append(append(k.out[:0], h.Method...), ' '), h.Target...)
	out = append(append(append(out, " HTTP/1.1\r\nHost: "...), h.Host...), httpwire.CRLF...)
	out = append(out, h.Fields...)
	switch {
	case k.request.chunked:
		out = append(out, "Transfer-Encoding: chunked\r\n"...)
	case h.HasLength:
		out = httpwire.AppendLength(out, h.Length)
	}
	if h.Expects {
		out = append(out, "Expect: 100-continue\r\n"...)
	}
	if h.Close && !h.Upgrades {
		out = append(out, "Connection: close\r\n"...)
	}
	k.write(append(out, httpwire.CRLF...))
	taken, _ := k.Send(body, end) // OnClose follows a failure.
	return taken
}

// write sends bytes that were put together in k.out. OnClose follows a failure.
func (k *link) write(out []byte) {
	_, _ = k.conn.Write(out)
	if cap(out) <= maxKeptHead {
		k.out = out
	}
}

func (k *link) Send(p []byte, end bool) (taken int, err error) {
	if k.receiver == nil {
		return 0, net.ErrClosed
	}
	for taken < len(p) && !k.conn.Full() {
		piece := p[taken:min(len(p), taken+requestStep)]
		if err := k.sendPiece(piece); err != nil {
			return taken, err
		}
		taken += len(piece)
	}
	if end && taken == len(p) {
		k.SendTrailers(nil)
	}
	return taken, nil
}

func (k *link) sendPiece(piece []byte) error {
	k.request.awaitsContinue = false
	if k.request.chunked {
		k.write(httpwire.AppendChunkSize(k.out[:0], int64(len(piece))))
	}
	_, err := k.conn.Write(piece)
	if k.request.chunked && err == nil {
		_, err = k.conn.WriteString(httpwire.CRLF)
	}
	return err
}

func (k *link) SendString(s string, end bool) (int, error) { return k.Send([]byte(s), end) }

func (k *link) SendTrailers(trailers message.Fields) {
	if k.receiver == nil {
		return
	}
	k.request.complete = true
	if k.request.chunked {
		k.write(httpwire.AppendLastChunk(k.out[:0], trailers))
	}
}
