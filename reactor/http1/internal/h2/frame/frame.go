// Package frame is the grammar of HTTP/2's frames (RFC 9113, sections 4 and 6). It keeps no state.
package frame

import "encoding/binary"

const (
	// HeaderSize is the size of what comes before every frame's payload.
	HeaderSize = 9
	// MaxPayload is the largest payload that every peer accepts. We neither send nor accept a larger one.
	MaxPayload = 16 << 10
	// MaxStream is the highest stream number.
	MaxStream = 1<<31 - 1
	// MaxWindow is the largest flow-control window.
	MaxWindow = 1<<31 - 1
	// DefaultWindow is every window's size until the peer says otherwise.
	DefaultWindow = 1<<16 - 1

	prioritySize = 5
)

// A Type says what a frame is for.
type Type uint8

// The types. Frames of any other type are to be ignored.
const (
	Data Type = iota
	Headers
	Priority
	Reset
	Settings
	PushPromise
	Ping
	GoAway
	WindowUpdate
	Continuation
)

// Flags are a frame's options. What they mean depends on its type.
type Flags uint8

// The flags.
const (
	EndStream   Flags = 0x1
	Ack         Flags = 0x1
	EndHeaders  Flags = 0x4
	Padded      Flags = 0x8
	HasPriority Flags = 0x20
)

// A Header is the start of a frame.
type Header struct {
	Length int // of the payload
	Stream uint32
	Type   Type
	Flags  Flags
}

// ParseHeader reads the first HeaderSize bytes of p.
func ParseHeader(p []byte) Header {
	return Header{Stream: Uint31(p[5:]), Length: int(binary.BigEndian.Uint32(p) >> 8), Type: Type(p[3]), Flags: Flags(p[4])}
}

// Uint31 reads a stream number or a window's increment, and ignores the reserved bit before it.
func Uint31(p []byte) uint32 { return binary.BigEndian.Uint32(p) & MaxStream }

// Has reports whether a flag is set.
func (h Header) Has(flag Flags) bool { return h.Flags&flag != 0 }

// Check applies the rules that need only the header. After it, the payload is long enough for its type.
func (h Header) Check() *Error {
	var fits, onStream bool
	switch h.Type {
	case Data, Headers, Continuation:
		fits, onStream = h.Length >= h.Lead(), true
	case Priority:
		fits, onStream = h.Length == prioritySize, true
	case Reset:
		fits, onStream = h.Length == 4, true
	case Settings:
		fits = h.Length%SettingSize == 0 && (h.Length == 0 || !h.Has(Ack))
	case PushPromise:
		return errPush
	case Ping:
		fits = h.Length == 8
	case GoAway:
		fits = h.Length >= 8
	case WindowUpdate:
		fits, onStream = h.Length == 4, h.Stream != 0
	default:
		fits, onStream = true, h.Stream != 0
	}
	switch {
	case !fits || h.Length > MaxPayload:
		return errSize
	case onStream != (h.Stream != 0):
		return errStream
	}
	return nil
}

// Lead returns how many bytes of the payload come before its content: the padding's length, and a priority.
func (h Header) Lead() (n int) {
	if h.Type <= Headers && h.Has(Padded) {
		n++
	}
	if h.Type == Headers && h.Has(HasPriority) {
		n += prioritySize
	}
	return n
}

// Content returns the size of a frame's data or field block, which follows the Lead. Only the Lead need be in payload.
func (h Header) Content(payload []byte) (size int, err *Error) {
	size = h.Length - h.Lead()
	if h.Type <= Headers && h.Has(Padded) {
		size -= int(payload[0])
	}
	if size < 0 {
		return 0, errPadding
	}
	return size, nil
}

// DependsOnItself reports whether the frame has a priority that names its own stream, which RFC 7540 forbids.
func (h Header) DependsOnItself(payload []byte) bool {
	if h.Type == Headers && h.Has(HasPriority) {
		return Uint31(payload[h.Lead()-prioritySize:]) == h.Stream
	}
	return h.Type == Priority && Uint31(payload) == h.Stream
}

// AppendHeader adds the start of a frame to dst.
func AppendHeader(dst []byte, t Type, flags Flags, stream uint32, length int) []byte {
	return append(dst, byte(length>>16), byte(length>>8), byte(length), byte(t), byte(flags),
		byte(stream>>24), byte(stream>>16), byte(stream>>8), byte(stream))
}

// AppendBlock adds a field block to dst, as a HEADERS frame and as many CONTINUATION frames as it needs.
func AppendBlock(dst []byte, stream uint32, block []byte, end bool) []byte {
	t, flags := Headers, Flags(0)
	if end {
		flags = EndStream
	}
	for len(block) > MaxPayload {
		dst = append(AppendHeader(dst, t, flags, stream, MaxPayload), block[:MaxPayload]...)
		t, flags, block = Continuation, 0, block[MaxPayload:]
	}
	return append(AppendHeader(dst, t, flags|EndHeaders, stream, len(block)), block...)
}

// AppendReset adds an RST_STREAM frame to dst.
func AppendReset(dst []byte, stream uint32, code Code) []byte {
	return binary.BigEndian.AppendUint32(AppendHeader(dst, Reset, 0, stream, 4), uint32(code))
}

// AppendWindowUpdate adds a WINDOW_UPDATE frame to dst. Stream 0 is the connection.
func AppendWindowUpdate(dst []byte, stream uint32, increment int) []byte {
	return binary.BigEndian.AppendUint32(AppendHeader(dst, WindowUpdate, 0, stream, 4), uint32(increment))
}

// AppendPing adds a PING frame to dst. The payload has eight bytes.
func AppendPing(dst []byte, flags Flags, payload []byte) []byte {
	return append(AppendHeader(dst, Ping, flags, 0, len(payload)), payload...)
}

// AppendGoAway adds a GOAWAY frame to dst. last is the highest stream that may have been acted on.
func AppendGoAway(dst []byte, last uint32, code Code, reason string) []byte {
	dst = binary.BigEndian.AppendUint32(AppendHeader(dst, GoAway, 0, 0, 8+len(reason)), last)
	return append(binary.BigEndian.AppendUint32(dst, uint32(code)), reason...)
}

// ParseGoAway reads the payload of a GOAWAY frame.
func ParseGoAway(payload []byte) (last uint32, code Code, reason []byte) {
	return Uint31(payload), ParseCode(payload[4:]), payload[8:]
}
