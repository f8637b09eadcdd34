package httpwire

import (
	"bytes"
	"math"

	"github.com/evloop/evloop/reactor/http1/internal/message"
)

// ErrStatusLine is the fault that only a reply can have.
var ErrStatusLine = malformed("the status line must be HTTP/1.1, a space and a status from 100 to 999")

// A ReplyHead parses a status line and header section. Like a [RequestHead], it keeps offsets, and its outcome is
// the same however the input is split. It accepts what RFC 9112 has a client accept and a server refuse: folded
// lines, and blanks before a colon. Only for such a head does it keep bytes, in a tidy copy.
type ReplyHead struct {
	Framing
	// ToHead says that the request's method was HEAD. Set it before Parse.
	ToHead bool
	Status int

	// KeepAlive is for how many seconds the server says that it keeps an idle connection, or 0.
	KeepAlive int64

	scan     FieldScanner // its Pos also serves the status line
	statusAt int          // where the status begins; 0 until that is known
	fields   int          // where the header section begins; 0 until the status line has ended
	unsound  *Error       // what is wrong with the framing, which matters only if there is a body
	untidy   bool         // the head has to be tidied, once its end has arrived
	tidied   message.Fields
}

// Parse goes on where the last call stopped, and returns the length of the head once
// that is complete. Until then it returns 0. The head may have limit bytes.
func (h *ReplyHead) Parse(data []byte, limit int) (n int, err *Error) {
	data = data[:min(len(data), limit)]
	if h.fields == 0 {
		err = h.parseStatusLine(data)
	}
	if h.fields > 0 && !h.untidy {
		err = h.parseFields(data)
		h.untidy = (err == ErrFolded || err == ErrFieldName) && message.IsBlank(data[h.scan.Pos])
	}
	if h.untidy {
		err = h.parseUntidy(data)
	}
	switch {
	case err != nil:
		return 0, err
	case !h.scan.Done && len(data) < limit:
		return 0, nil
	case !h.scan.Done:
		return 0, ErrHeaderSize
	}
	if h.unsound == nil {
		h.unsound = h.Settle(&h.scan)
	}
	if h.unsound != nil {
		if !h.bodiless() {
			return 0, h.unsound
		}
		h.Framing = Framing{HTTP10: h.HTTP10, Last: true}
	}
	return h.scan.Pos, nil
}

func (h *ReplyHead) parseStatusLine(data []byte) *Error {
	if h.statusAt == 0 {
		if err := h.parseVersion(data); h.statusAt == 0 {
			return err
		}
	}
	end := h.statusAt + len("200")
	digits := data[h.statusAt:min(len(data), end)]
	if digits[0] == '0' || message.SkipDigits(digits, 0) < len(digits) {
		return ErrStatusLine
	}
	if len(data) <= end {
		return nil
	}
	// The reason means nothing, and many servers leave it out together with its space.
	h.scan.Pos = max(h.scan.Pos, end)
	if message.IsBlank(data[end]) {
		h.scan.Pos = message.SkipValue(data, h.scan.Pos)
	}
	ending, err := h.scan.LineEnd(data[h.scan.Pos:], ErrStatusLine)
	if ending == 0 {
		return err
	}
	status, _ := message.ParseLength(digits)
	h.Status, h.HTTP10, h.fields = int(status), data[len("HTTP/1.")] == '0', h.scan.Pos+ending
	h.scan.Begin(h.fields)
	return nil
}

// parseVersion reads the version and the blanks after it, and sets statusAt when something follows them.
func (h *ReplyHead) parseVersion(data []byte) *Error {
	const start, size = "HTTP/1.", len("HTTP/1.1 ")
	switch n := min(len(data), len(start)); {
	case string(data[:n]) != start[:n], len(data) > n && !message.IsDigit(data[n]):
		return ErrStatusLine
	case len(data) < size:
		return nil
	case !message.IsBlank(data[size-1]):
		return ErrStatusLine
	}
	h.scan.Pos = len(data) - len(message.SkipBlanks(data[max(h.scan.Pos, size):]))
	if h.scan.Pos < len(data) {
		h.statusAt = h.scan.Pos
	}
	return nil
}

func (h *ReplyHead) parseFields(data []byte) *Error {
	for !h.scan.Done {
		name, value, err := h.scan.Next(data)
		if name == nil {
			return err
		}
		if err := h.noteField(name, value); err != nil && h.unsound == nil {
			h.unsound = err
		}
	}
	return nil
}

// parseUntidy waits for the end of the head, and then parses a tidy copy of its fields.
func (h *ReplyHead) parseUntidy(data []byte) *Error {
	end := h.scan.Pos
	for !bytes.HasSuffix(data[:end], []byte("\n\n")) && !bytes.HasSuffix(data[:end], []byte("\n\r\n")) {
		i := bytes.IndexByte(data[end:], '\n')
		if i < 0 {
			h.scan.Pos = len(data)
			return nil
		}
		end += i + 1
	}
	lines := tidy(data[h.fields:end])
	// Another reader may have found other framing in such a head, so nothing may follow it.
	h.Framing, h.unsound, h.scan = Framing{HTTP10: h.HTTP10, Last: true}, nil, FieldScanner{}
	err := h.parseFields(lines)
	h.tidied, h.scan.Pos = lines[:h.scan.End()], end
	return err
}

// tidy returns a header section with its folded lines joined, and no blanks before its colons.
// Lines that begin with a blank and follow no field are dropped (RFC 9112, section 2.2).
func tidy(section []byte) (lines []byte) {
	for line := range bytes.Lines(section) {
		line = bytes.TrimSuffix(line[:len(line)-1], []byte("\r"))
		name, value, isField := bytes.Cut(line, []byte(":"))
		switch folded := len(line) > 0 && message.IsBlank(line[0]); {
		case folded && lines == nil:
			continue
		case folded:
			lines = append(append(lines[:len(lines)-len(CRLF)], ' '), message.TrimBlanks(line)...)
		case isField:
			lines = append(append(append(lines, message.TrimBlanks(name)...), ':'), value...)
		default:
			lines = append(lines, line...)
		}
		lines = append(lines, CRLF...)
	}
	return lines
}

func (h *ReplyHead) noteField(name, value []byte) *Error {
	switch {
	case len(name) == len("Keep-Alive") && message.EqualFold(name, "Keep-Alive"):
		h.noteKeepAlive(value)
	case len(name) == len("Content-Length") && message.EqualFold(name, "Content-Length"):
		return h.noteLengths(value)
	case len(name) == len("Transfer-Encoding") && message.EqualFold(name, "Transfer-Encoding"):
		return h.noteCodings(bytes.Trim(value, ", \t")) // A list may have empty members (RFC 9110, section 5.6.1.2).
	}
	return h.Note(name, value)
}

// noteLengths accepts a length that is repeated, as by layered servers. That leaves no doubt (RFC 9110, section 8.6).
func (h *ReplyHead) noteLengths(list []byte) *Error {
	for more := true; more; {
		var item []byte
		item, list, more = message.CutItem(list)
		length, ok := message.ParseLength(item)
		if !ok || h.HasLength && length != h.Length {
			return ErrLength
		}
		h.Length, h.HasLength = length, true
	}
	return nil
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
	if h.untidy {
		return h.tidied
	}
	return message.Fields(data[h.fields:h.scan.End()])
}

// Interim reports whether another reply to the same request follows this one.
func (h *ReplyHead) Interim() bool { return h.Status < 200 && h.Status != 101 }

// bodiless reports whether the reply ends with its head, whatever its fields say.
func (h *ReplyHead) bodiless() bool { return h.ToHead || message.Unframed(h.Status) }

// UntilClose is the length of a body that ends with its connection.
const UntilClose = math.MaxInt64

// BodyLength returns the length to give to [NewDecoder] (RFC 9112, section 6.3).
func (h *ReplyHead) BodyLength() int64 {
	switch {
	case h.bodiless():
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
