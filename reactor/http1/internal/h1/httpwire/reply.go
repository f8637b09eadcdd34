package httpwire

import (
	"bytes"
	"math"

	"github.com/evloop/evloop/reactor/http1/internal/message"
)

// The faults that only a reply can have.
var (
	ErrStatusLine = malformed("the status line must be HTTP/1.1, a space and a status from 100 to 999")
	ErrSwitch     = malformed("a 101 must name, in Upgrade, a protocol that was asked for, and say Connection: upgrade")
)

// statusPattern is how a reply begins, with 0 for any digit.
const statusPattern = "HTTP/1.0 000"

// A ReplyHead parses a status line and header section. Like a [RequestHead], it keeps
// offsets, never bytes, and its outcome is the same however the input is split.
type ReplyHead struct {
	Framing
	Status int

	// KeepAlive is for how many seconds the server says that it keeps an idle connection, or 0.
	KeepAlive int64

	scan   FieldScanner // its Pos also serves the status line
	fields int          // where the header section begins; 0 until the status line has ended
}

// Parse goes on where the last call stopped, and returns the length of the head once
// that is complete. Until then it returns 0. The head may have limit bytes.
func (h *ReplyHead) Parse(data []byte, limit int) (n int, err *Error) {
	data = data[:min(len(data), limit)]
	if h.fields == 0 {
		err = h.parseStatusLine(data)
	}
	for err == nil && h.fields > 0 && !h.scan.Done {
		var name, value []byte
		if name, value, err = h.scan.Next(data); name == nil {
			break
		}
		err = h.noteField(name, value)
	}
	switch {
	case err != nil:
		return 0, err
	case !h.scan.Done && len(data) < limit:
		return 0, nil
	case !h.scan.Done:
		return 0, ErrHeaderSize
	}
	if err := h.Settle(&h.scan); err != nil {
		return 0, err
	}
	return h.scan.Pos, nil
}

func (h *ReplyHead) parseStatusLine(data []byte) *Error {
	const size, statusAt = len(statusPattern), len("HTTP/1.0 ")
	for i, b := range data[:min(len(data), size)] {
		if b != statusPattern[i] && (statusPattern[i] != '0' || !message.IsDigit(b)) || i == statusAt && b == '0' {
			return ErrStatusLine
		}
	}
	if len(data) <= size {
		return nil
	}
	// The reason means nothing, and many servers leave it out together with its space.
	h.scan.Pos = max(h.scan.Pos, size)
	if data[size] == ' ' {
		h.scan.Pos = message.SkipValue(data, h.scan.Pos)
	}
	ending, err := h.scan.LineEnd(data[h.scan.Pos:], ErrStatusLine)
	if ending == 0 {
		return err
	}
	status, _ := message.ParseLength(data[statusAt:size])
	h.Status, h.HTTP10, h.fields = int(status), data[len("HTTP/1.")] == '0', h.scan.Pos+ending
	h.scan.Begin(h.fields)
	return nil
}

func (h *ReplyHead) noteField(name, value []byte) *Error {
	switch {
	case len(name) == len("Keep-Alive") && message.EqualFold(name, "Keep-Alive"):
		h.noteKeepAlive(value)
	case h.HasLength && message.EqualFold(name, "Content-Length"):
		// Layered servers repeat it, and that leaves no doubt (RFC 9110, section 8.6).
		if length, ok := message.ParseLength(message.TrimBlanks(value)); ok && length == h.Length {
			return nil
		}
	}
	return h.Note(name, value)
}

func (h *ReplyHead) noteKeepAlive(list []byte) {
	for more := true; more; {
		var item []byte
		item, list, more = message.CutItem(list)
		if name, value, _ := bytes.Cut(item, []byte("=")); message.EqualFold(name, "timeout") {
			h.KeepAlive, _ = message.ParseLength(value)
		}
	}
}

// Fields returns the header section of data, which has been parsed to the end.
func (h *ReplyHead) Fields(data []byte) message.Fields {
	return message.Fields(data[h.fields:h.scan.End()])
}

// Interim reports whether another reply to the same request follows this one.
func (h *ReplyHead) Interim() bool { return h.Status < 200 && h.Status != 101 }

// UntilClose is the length of a body that ends with its connection.
const UntilClose = math.MaxInt64

// BodyLength returns the length to give to [NewDecoder] (RFC 9112, section 6.3).
// toHead says that the request's method was HEAD.
func (h *ReplyHead) BodyLength(toHead bool) int64 {
	switch {
	case toHead || h.Status < 200 || h.Status == 204 || h.Status == 304:
		return 0
	case h.Length == 0 && !h.HasLength:
		return UntilClose
	}
	// An announced length must not pass for UntilClose. No body will ever reach either.
	return min(h.Length, UntilClose-1)
}

// Reusable reports whether another request may follow on the reply's connection.
// A 204 that announces a body may yet send one, which would pass for the next reply.
func (h *ReplyHead) Reusable() bool { return !h.Last && (h.Status != 204 || h.Length == 0) }
