package httpwire

import "github.com/evloop/evloop/reactor/http1/internal/message"

// maxMethod is well above the longest registered method, which has 17 bytes.
const maxMethod = 64

// A Span is a range of bytes in a head.
type Span struct{ From, To int }

// Of returns the span's part of data.
func (s Span) Of(data []byte) []byte { return data[s.From:s.To] }

// Limits bound a request's head, in bytes.
type Limits struct{ Target, Head int }

type headPart uint8

const (
	inMethod headPart = iota
	inTarget
	inVersion
	inFields
)

// A RequestHead parses a request line and header section. It keeps offsets, never
// bytes, so the input may move between calls. Faults are found in the order of
// their bytes, which makes the outcome the same however the input is split.
type RequestHead struct {
	Framing
	Method Span
	Target Span
	Path   Span
	Host   Span // only from a target in absolute form

	scan   FieldScanner // its Pos also serves the request line
	fields int          // where the header section begins
	part   headPart

	Escaped    bool // the path has % escapes
	Expects    bool // Expect: 100-continue
	HasUpgrade bool
	plainPath  bool // the target is all path, and nothing in it is escaped
	hasHost    bool
}

// Parse goes on where the last call stopped, and returns the length of the head
// once that is complete. Until then it returns 0.
func (h *RequestHead) Parse(data []byte, limits Limits, known *KnownHost) (n int, err *Error) {
	data = data[:min(len(data), limits.Head)]
	if h.scan.Pos == 0 && h.parseUsualStart(data, limits.Target, known) {
		if s := &h.scan; hasPrefix(data[s.Pos:], CRLF) { // There is nothing more to check.
			s.Pos, s.Done = s.Pos+len(CRLF), true
			return s.Pos, nil
		}
	} else if h.part != inFields {
		err = h.parseLine(data, limits.Target)
	}
	if err == nil && h.part == inFields {
		err = h.parseUsualFields(data)
	}
	for err == nil && h.part == inFields && !h.scan.Done {
		var name, value []byte
		name, value, err = h.scan.Next(data)
		if name == nil {
			break
		}
		err = h.noteField(name, value)
	}
	switch {
	case err == ErrRequestLine && h.Is(data, "PROXY"):
		return 0, ErrProxyHeader
	case err != nil:
		return 0, err
	case h.scan.Done:
		return h.scan.Pos, h.conclude()
	case len(data) < limits.Head:
		return 0, nil
	case h.part == inTarget:
		return 0, ErrTargetSize
	}
	return 0, ErrHeaderSize
}

// Salvage follows an error of Parse. It empties the spans that were not completed,
// and returns the part of data that the others, and Fields, refer to.
func (h *RequestHead) Salvage(data []byte) []byte {
	if h.part == inMethod {
		h.Method = Span{}
	}
	if h.part <= inTarget {
		h.Target = Span{}
	}
	if h.part != inFields || h.scan.line == h.fields {
		h.Path, h.Host, h.Escaped = h.Target, Span{}, false
	}
	return data[:h.scan.Pos]
}

// Fields returns the lines of the header section that have been parsed.
func (h *RequestHead) Fields(data []byte) message.Fields { return data[h.fields:h.scan.End()] }

func (h *RequestHead) parseLine(data []byte, maxTarget int) (err *Error) {
	if h.part == inMethod {
		err = h.parseMethod(data)
	}
	if h.part == inTarget {
		err = h.parseTarget(data, maxTarget)
	}
	if h.part == inVersion {
		err = h.parseVersion(data)
	}
	return err
}

func (h *RequestHead) parseMethod(data []byte) *Error {
	const tlsHandshake = 0x16
	for {
		i := message.Skip(data, h.scan.Pos, message.TokenByte)
		h.scan.Pos = i
		switch size := i - h.Method.From; {
		case size > maxMethod:
			return ErrMethodSize
		case i == len(data):
			return nil
		case size > 0 && data[i] == ' ':
			h.Method.To, h.Target.From, h.scan.Pos = i, i+1, i+1
			h.part, h.plainPath = inTarget, true
			return nil
		case size > 0:
			return ErrRequestLine
		case data[i] == 0 && string(data[:i]) == "\r\n\r\n": // as version 2 of that header begins
			return ErrProxyHeader
		case data[i] == tlsHandshake:
			return ErrTLS
		}
		// Empty lines may come before a request (RFC 9112, section 2.2).
		size, err := new(FieldScanner).LineEnd(data[i:], ErrRequestLine)
		if size == 0 {
			return err
		}
		h.Method.From, h.scan.Pos = i+size, i+size
	}
}

func (h *RequestHead) parseTarget(data []byte, maxTarget int) *Error {
	i := message.Skip(data, h.scan.Pos, message.PathByte)
	if i < len(data) && data[i] != ' ' {
		h.plainPath = false
		i = message.Skip(data, i, message.QueryByte)
	}
	h.scan.Pos = i
	switch {
	case i-h.Target.From > maxTarget:
		return ErrTargetSize
	case i == len(data):
		return nil
	case i == h.Target.From || data[i] == '\r' || data[i] == '\n':
		return ErrRequestLine
	case data[i] != ' ':
		return ErrTargetByte
	}
	h.Target.To, h.part = i, inVersion
	return nil
}

func (h *RequestHead) parseVersion(data []byte) *Error {
	const pattern = "HTTP/0.0"
	at := h.Target.To + 1
	version := data[at:min(len(data), at+len(pattern))]
	if string(version) != "HTTP/1.1" {
		for i, b := range version {
			if b != pattern[i] && (pattern[i] != '0' || !message.IsDigit(b)) {
				return ErrRequestLine
			}
		}
	}
	size, err := h.scan.LineEnd(data[at+len(version):], ErrRequestLine)
	switch {
	case size == 0:
		return err
	case version[len("HTTP/")] != '1':
		return ErrVersion
	}
	h.HTTP10 = version[len("HTTP/1.")] == '0'
	h.fields, h.part = at+len(pattern)+size, inFields
	h.scan.Begin(h.fields)
	h.Path = h.Target
	if h.plainPath && data[h.Target.From] == '/' && !h.Is(data, "CONNECT") {
		return nil
	}
	return h.splitTarget(data)
}

// Is reports whether the request is known to have the given method.
func (h *RequestHead) Is(data []byte, method string) bool {
	return h.part != inMethod && string(h.Method.Of(data)) == method
}

// noteField takes in the fields that concern the server itself.
func (h *RequestHead) noteField(name, value []byte) *Error {
	switch {
	case len(name) == len("Host") && message.EqualFold(name, "Host"):
		return h.noteHost(message.TrimBlanks(value))
	case len(name) == len("Expect") && message.EqualFold(name, "Expect"):
		return h.noteExpectation(message.TrimBlanks(value))
	case len(name) == len("Upgrade") && message.EqualFold(name, "Upgrade"):
		h.HasUpgrade = !h.HTTP10
		return nil
	}
	return h.Note(name, value)
}

func (h *RequestHead) noteHost(value []byte) *Error {
	switch {
	case h.hasHost:
		return ErrTwoHosts
	case !message.ValidHostField(value):
		return ErrHost
	}
	h.hasHost = true
	return nil
}

func (h *RequestHead) noteExpectation(value []byte) *Error {
	switch {
	case h.HTTP10 || len(value) == 0:
		return nil
	case !message.EqualFold(value, "100-continue"):
		return ErrExpect
	}
	h.Expects = true
	return nil
}

// conclude applies the rules that need the whole head (RFC 9112, section 3.2).
func (h *RequestHead) conclude() *Error {
	if !h.hasHost && !h.HTTP10 {
		return ErrNoHost
	}
	err := h.Settle(&h.scan)
	if err == nil && h.Length != 0 && h.scan.MixedEndings() {
		return ErrMixedEndings // A proxy in front may have taken the body for its next client's request.
	}
	h.Expects = h.Expects && h.Length != 0
	return err
}

func hasPrefix(p []byte, prefix string) bool {
	return len(p) >= len(prefix) && string(p[:len(prefix)]) == prefix
}
