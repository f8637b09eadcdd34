package frame

import (
	"encoding/binary"
	"fmt"
)

// A Code says why a stream or a connection ends (RFC 9113, section 7).
type Code uint32

// The codes.
const (
	NoError Code = iota
	ProtocolError
	InternalError
	FlowControlError
	SettingsTimeout
	StreamClosed
	FrameSizeError
	RefusedStream
	Cancel
	CompressionError
	ConnectError
	EnhanceYourCalm
	InadequateSecurity
	HTTP11Required
)

var codeNames = [...]string{
	"NO_ERROR", "PROTOCOL_ERROR", "INTERNAL_ERROR", "FLOW_CONTROL_ERROR", "SETTINGS_TIMEOUT", "STREAM_CLOSED",
	"FRAME_SIZE_ERROR", "REFUSED_STREAM", "CANCEL", "COMPRESSION_ERROR", "CONNECT_ERROR", "ENHANCE_YOUR_CALM",
	"INADEQUATE_SECURITY", "HTTP_1_1_REQUIRED",
}

func (c Code) String() string {
	if c < Code(len(codeNames)) {
		return codeNames[c]
	}
	return fmt.Sprintf("error code %#x", uint32(c))
}

// ParseCode reads the first four bytes of p.
func ParseCode(p []byte) Code { return Code(binary.BigEndian.Uint32(p)) }

// An Error is a rule that the peer has broken, or a limit that it has passed. Functions return it as a pointer,
// so compare that with nil before using it as an error.
type Error struct {
	Code   Code
	Reason string
}

func (e *Error) Error() string { return fmt.Sprintf("%s (HTTP/2 %v)", e.Reason, e.Code) }

// Violation returns an Error with the code [ProtocolError].
func Violation(reason string) *Error { return &Error{ProtocolError, reason} }

// Excess returns an Error with the code [EnhanceYourCalm].
func Excess(reason string) *Error { return &Error{EnhanceYourCalm, reason} }

// ErrWindowSize is for a window that has grown past [MaxWindow].
var ErrWindowSize = &Error{FlowControlError, "a window is too large"}

var (
	errSize    = &Error{FrameSizeError, "a frame has the wrong size"}
	errStream  = Violation("a frame has a stream number that its type forbids")
	errPadding = Violation("a frame's padding is longer than the frame")
	errPush    = Violation("push is not enabled")
	errSetting = Violation("a setting is out of range")
)
