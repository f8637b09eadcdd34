package httpwire

import "github.com/evloop/evloop/reactor/http1/internal/message"

// Framing is what a head says of where its body ends, and of what follows it.
// Set HTTP10, give Note every field, and then call Settle.
type Framing struct {
	Length    int64 // 0 if none was given, and -1 for chunks
	HasLength bool  // there is a Content-Length
	HTTP10    bool
	Last      bool // no message follows this one on its connection

	chunked     bool
	otherCoding bool
	keepAlive   bool
}

// Note takes in a field, if it is one of those that frame a message.
func (f *Framing) Note(name, value []byte) *Error {
	switch {
	case len(name) == len("Connection") && message.EqualFold(name, "Connection"):
		f.noteConnection(value)
	case len(name) == len("Content-Length") && message.EqualFold(name, "Content-Length"):
		return f.noteLength(message.TrimBlanks(value))
	case len(name) == len("Transfer-Encoding") && message.EqualFold(name, "Transfer-Encoding"):
		return f.noteCodings(value)
	}
	return nil
}

func (f *Framing) noteConnection(list []byte) {
	if string(list) == " keep-alive" {
		f.keepAlive = true
		return
	}
	f.keepAlive = f.keepAlive || message.ListHas(list, "keep-alive")
	f.Last = f.Last || message.ListHas(list, "close")
}

func (f *Framing) noteLength(value []byte) *Error {
	length, ok := message.ParseLength(value)
	if !ok || f.HasLength {
		return ErrLength
	}
	f.Length, f.HasLength = length, true
	return nil
}

func (f *Framing) noteCodings(list []byte) *Error {
	if f.HTTP10 {
		return ErrOldCoding
	}
	for more := true; more; {
		var coding []byte
		coding, list, more = message.CutItem(list)
		if f.chunked || len(coding) == 0 {
			return ErrCodings
		}
		f.chunked = message.EqualFold(coding, "chunked")
		f.otherCoding = f.otherCoding || !f.chunked
	}
	return nil
}

// Settle applies the rules that need the whole head, which scan has read (RFC 9112,
// section 6.3). Where line endings were mixed, a proxy may have seen other fields
// or another end, so nothing may follow such a message.
func (f *Framing) Settle(scan *FieldScanner) *Error {
	switch {
	case f.HasLength && (f.chunked || f.otherCoding):
		return ErrAmbiguous
	case f.otherCoding && !f.chunked:
		return ErrCodings
	case f.otherCoding:
		return ErrCoding
	case f.chunked:
		f.Length = -1
	}
	f.Last = f.Last || f.HTTP10 && !f.keepAlive || scan.MixedEndings()
	return nil
}
