package fields

import (
	"bytes"
	"net/http"
	"strings"
	"unsafe"

	"github.com/evloop/evloop/reactor/http1/internal/h2/frame"
	"github.com/evloop/evloop/reactor/http1/internal/message"
)

// maxMethod is well above the longest registered method, which has 17 bytes.
const maxMethod = 64

// What makes a message malformed.
var (
	errFieldByte  = frame.Violation("a field has a character that is not allowed")
	errBlank      = frame.Violation("a field's value begins or ends with a space or tab")
	errPseudo     = frame.Violation("a pseudo-header is unknown, repeated or out of place")
	errMissing    = frame.Violation("a pseudo-header is missing or invalid")
	errConnection = frame.Violation("a field is specific to HTTP/1 connections")
	errHost       = frame.Violation("the host is missing, invalid, or stated in two ways")
	errPath       = frame.Violation("the path is invalid")
	errLength     = frame.Violation("Content-Length must be a single decimal number")
	errOpenEnd    = frame.Violation("trailers must end their stream")
	errEarlyEnd   = frame.Violation("a 1xx reply must not end its stream")

	// ErrBodyLength is for a body that disagrees with its head.
	ErrBodyLength = frame.Violation("the body does not have its stated length")
)

// These are well-formed in HTTP/2, and get the answer that they get in HTTP/1.
var (
	errEscape     = &message.Refusal{Status: http.StatusBadRequest, Reason: "the path has a % without two hexadecimal digits"}
	errMethodSize = &message.Refusal{Status: http.StatusNotImplemented, Reason: "the method is too long"}
)

// A Kind says what a block is expected to hold.
type Kind uint8

// The kinds.
const (
	Request Kind = iota
	Reply
	Trailers
)

// A Section is a decoded head, or trailers. It can be filled again and again, for any connection.
type Section struct {
	// Head refers to the section's own memory. Trailers are its Fields.
	Head message.Head
	summary
	// text holds the method, the field lines and the path, in that order.
	text []byte

	// These are needed only while a block is being decoded.
	path      bytes.Buffer
	cookies   []byte
	authority string
	seen      fieldSet
	size      int // as in HTTP/1
}

// A summary is what is known of a section besides its text.
type summary struct {
	// Malformed, if set, is why the stream must be reset. The Head is then of no use.
	Malformed *frame.Error
	// Refusal, if set, is why a well-formed message cannot be accepted. The Head has what is known.
	Refusal *message.Refusal

	length           int64
	status           int
	listSize         int // as in [Limits.List]
	fieldsAt, pathAt int // in text
	hasLength        bool
	expects          bool
}

// A fieldSet notes which of the fields that may come only once have come.
type fieldSet uint8

const (
	methodField fieldSet = 1 << iota
	schemeField
	pathField
	authorityField
	statusField
	hostField
	regularField // any that is not a pseudo-header
)

// Size returns about how many bytes the block came to.
func (s *Section) Size() int { return max(len(s.text), s.listSize) }

// bytesOf lets s be read as a slice, which must not be changed.
func bytesOf(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

// validField reports whether a field has only characters that mean the same in HTTP/1.
func validField(name, value string) bool {
	name = strings.TrimPrefix(name, ":")
	for i := range len(name) {
		if name[i]-'A' < 26 {
			return false
		}
	}
	return message.IsToken(name) && message.SkipValue(bytesOf(value), 0) == len(value)
}

// isConnectionField reports whether a name, in lower case, belongs to HTTP/1's connections (RFC 9113, section 8.2.2).
func isConnectionField(name string) bool {
	switch name {
	case "connection", "keep-alive", "proxy-connection", "transfer-encoding", "upgrade":
		return true
	}
	return false
}

func (s *Section) begin() {
	s.summary, s.text, s.cookies, s.authority, s.seen, s.size = summary{}, s.text[:0], s.cookies[:0], "", 0, 0
	s.path.Reset()
}

func (s *Section) reject(why *frame.Error) {
	if s.Malformed == nil {
		s.Malformed = why
	}
}

func (s *Section) refuse(why *message.Refusal) {
	if s.Refusal == nil {
		s.Refusal = why
	}
}

// note records a field that may come only once, and reports whether this is the first time.
func (s *Section) note(field fieldSet) bool {
	first := s.seen&field == 0
	s.seen |= field
	return first
}

// add takes in the next field.
func (s *Section) add(kind Kind, name, value string, limits Limits) {
	switch {
	case s.Malformed != nil:
		return
	// Go's servers, for one, send what a handler has set, and Fields hide the blanks. So a reply may have them.
	case kind == Request && value != "" && (message.IsBlank(value[0]) || message.IsBlank(value[len(value)-1])):
		s.reject(errBlank)
	case name[0] == ':':
		s.addPseudo(kind, name, value)
	case isConnectionField(name), name == "te" && !message.EqualFold(value, "trailers"):
		s.reject(errConnection)
	case kind == Trailers && !message.MayTrail(name):
	default:
		s.seen |= regularField
		s.addRegular(kind, name, value, limits)
	}
}

func (s *Section) addPseudo(kind Kind, name, value string) {
	field, belongs, valid := fieldSet(0), Request, true
	switch name {
	case ":method":
		field, valid = methodField, message.IsToken(value)
		s.text = append(s.text[:0], value...)
		s.fieldsAt = len(value)
	case ":scheme":
		field, valid = schemeField, message.IsToken(value)
	case ":path":
		field = pathField
		s.path.WriteString(value)
	case ":authority":
		field, s.authority = authorityField, value
	case ":status":
		status, ok := message.ParseLength(value)
		field, belongs, s.status = statusField, Reply, int(status)
		valid = ok && len(value) == 3 && status >= 100 && status != http.StatusSwitchingProtocols
	}
	first := s.note(field)
	switch {
	case field == 0 || !first || kind != belongs || s.seen&regularField != 0:
		s.reject(errPseudo)
	case !valid:
		s.reject(errMissing)
	}
}

func (s *Section) addRegular(kind Kind, name, value string, limits Limits) {
	switch {
	case name == "content-length":
		length, ok := message.ParseLength(message.TrimBlanks(bytesOf(value)))
		if !ok || s.hasLength {
			s.reject(errLength)
		}
		s.length, s.hasLength = length, true
	case kind != Request:
	case name == "host":
		first := s.note(hostField)
		if !first || s.seen&authorityField != 0 && !message.EqualFold(value, s.authority) {
			s.reject(errHost)
		}
		s.authority = value
		return
	case name == "expect" && message.EqualFold(value, "100-continue"):
		s.expects = true
	case name == "expect" && value != "":
		s.refuse(message.ErrExpect)
	}
	isCookie := kind == Request && name == "cookie"
	if s.size += len(value) + len("; "); !isCookie {
		s.size += len(name) + len("\r\n")
	}
	switch {
	case s.size > limits.Header:
		s.refuse(message.ErrHeaderSize)
	case !isCookie:
		s.text = appendLine(s.text, name, value)
	case len(s.cookies) > 0 && value != "":
		s.cookies = append(append(s.cookies, "; "...), value...)
	default:
		s.cookies = append(s.cookies, value...)
	}
}

func appendLine[V message.Text](dst []byte, name string, value V) []byte {
	return append(append(append(append(dst, name...), ": "...), value...), "\r\n"...)
}

// finish follows the last field.
func (s *Section) finish(kind Kind) {
	if kind == Request {
		s.finishRequest()
		return
	}
	s.pathAt = len(s.text)
	if kind == Reply && s.seen&statusField == 0 {
		s.reject(errMissing)
	}
}

func (s *Section) finishRequest() {
	if len(s.cookies) > 0 {
		s.text = appendLine(s.text, "cookie", s.cookies)
	}
	s.text = appendLine(s.text, "host", s.authority)
	s.pathAt = len(s.text)
	const needed = methodField | schemeField | pathField
	switch {
	case s.seen&(authorityField|hostField) == 0 || !message.ValidHostField(bytesOf(s.authority)):
		s.reject(errHost)
	case string(s.text[:s.fieldsAt]) == http.MethodConnect && s.seen&needed == methodField:
		s.refuse(message.ErrConnect)
		s.text = append(s.text, s.authority...)
	case string(s.text[:s.fieldsAt]) == http.MethodConnect || s.seen&needed != needed:
		s.reject(errMissing)
	default:
		s.addPath()
	}
	if s.fieldsAt > maxMethod {
		s.refuse(errMethodSize)
	}
}

// addPath checks a request's path, and completes the text with it.
func (s *Section) addPath() {
	path := s.path.Bytes()
	rooted := len(path) > 0 && path[0] == '/' || string(path) == "*" && string(s.text[:s.fieldsAt]) == http.MethodOptions
	if !rooted || message.Skip(path, 0, message.QueryByte) < len(path) {
		s.reject(errPath)
	}
	s.text = append(s.text, path...)
}

// conclude makes the Head, and applies the rules that depend on the path or on whether the block ends its stream.
func (s *Section) conclude(kind Kind, limits Limits, end bool) {
	h := &s.Head
	*h = message.Head{Proto: message.HTTP2, Status: s.status, Length: s.length, HasLength: s.hasLength}
	h.Fields = s.text[s.fieldsAt:s.pathAt:s.pathAt]
	if !s.hasLength && !end {
		h.Length = message.UnknownLength
	}
	switch {
	case kind == Request:
		s.concludeRequest(limits, end)
	case kind == Trailers && !end:
		s.reject(errOpenEnd)
	case kind == Reply && end && s.status < http.StatusOK:
		s.reject(errEarlyEnd)
	}
}

func (s *Section) concludeRequest(limits Limits, end bool) {
	h := &s.Head
	h.Method, h.Target, h.Expects = s.text[:s.fieldsAt:s.fieldsAt], s.text[s.pathAt:], s.expects && h.Length != 0
	if end && h.Length != 0 {
		s.reject(ErrBodyLength)
	}
	switch {
	case len(h.Target) > min(limits.Target, limits.Header):
		s.Refusal, h.Target = message.ErrTargetSize, nil
	case !h.FindPath(0):
		s.refuse(errEscape)
		h.Escaped = false
	case len(s.text) > limits.Header:
		s.refuse(message.ErrHeaderSize)
	}
}
