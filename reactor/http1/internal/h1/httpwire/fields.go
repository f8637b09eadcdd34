package httpwire

import "github.com/evloop/evloop/reactor/http1/internal/message"

// The line endings that a head has used.
const (
	crLF uint8 = 1 << iota
	bareLF
)

// A FieldScanner validates the field lines of a header or trailer section. It
// is given the same bytes again as more arrive, and looks at each one once.
type FieldScanner struct {
	Pos  int  // the next byte to look at
	Done bool // the empty line has been seen, and Pos is past it

	endings uint8
	line    int // where the current line begins
	colon   int // just past that line's colon; 0 until it has been seen
}

// Begin says where the first field line starts.
func (s *FieldScanner) Begin(at int) { s.line, s.Pos = at, at }

// End returns where the field lines end, before the empty line, once Done is set.
func (s *FieldScanner) End() int { return s.line }

// MixedEndings reports whether some lines ended with CR LF and others with a bare
// LF. A proxy that knows only CR LF would read such a head differently.
func (s *FieldScanner) MixedEndings() bool { return s.endings == crLF|bareLF }

// Next returns the next field, with the blanks around its value. The name is nil
// when data runs out, and at the empty line.
func (s *FieldScanner) Next(data []byte) (name, value []byte, err *Error) {
	if s.colon == 0 {
		s.Pos = message.Skip(data, s.Pos, message.TokenByte)
		if s.Pos == len(data) {
			return nil, nil, nil
		}
		if data[s.Pos] != ':' || s.Pos == s.line {
			return nil, nil, s.notAField(data)
		}
		s.Pos++
		s.colon = s.Pos
	}
	end := message.SkipValue(data, s.Pos)
	s.Pos = end
	size, err := s.LineEnd(data[end:], ErrFieldValue)
	if size == 0 {
		return nil, nil, err
	}
	name, value = data[s.line:s.colon-1], data[s.colon:end]
	s.line, s.colon, s.Pos = end+size, 0, end+size
	return name, value, nil
}

// notAField handles a line with no name and colon, which only the last may be.
func (s *FieldScanner) notAField(data []byte) *Error {
	switch {
	case s.Pos > s.line:
		return ErrFieldName
	case message.IsBlank(data[s.Pos]):
		return ErrFolded
	}
	size, err := s.LineEnd(data[s.Pos:], ErrFieldName)
	s.Pos, s.Done = s.Pos+size, size > 0
	return err
}

// LineEnd returns the size of the CR LF or bare LF that p begins with, and notes
// which it was. With 0 and no error, it is too soon to tell. The error is other if
// p begins with neither of those bytes.
func (s *FieldScanner) LineEnd(p []byte, other *Error) (int, *Error) {
	if len(p) > 0 && p[0] == '\n' {
		s.endings |= bareLF
		return 1, nil
	}
	if ok, err := lineEnds(p, other); !ok {
		return 0, err
	}
	s.endings |= crLF
	return 2, nil
}

// lineEnds reports whether p begins with CR LF. With no error, it is too soon to
// tell. The error is other if p begins with neither of those bytes.
func lineEnds(p []byte, other *Error) (bool, *Error) {
	switch {
	case len(p) >= 2 && p[0] == '\r' && p[1] == '\n':
		return true, nil
	case len(p) == 0 || len(p) == 1 && p[0] == '\r':
		return false, nil
	case p[0] == '\r' || p[0] == '\n':
		return false, ErrLineEnding
	}
	return false, other
}
