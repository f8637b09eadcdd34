package httpwire

import (
	"bytes"
	"math"

	"github.com/evloop/evloop/reactor/http1/internal/message"
)

const (
	// maxChunkLine bounds a chunk's size together with its extensions.
	maxChunkLine = 4 << 10
	// freeChunkLine is how long that line can be without counting as excess. It
	// has room for a signature.
	freeChunkLine = 128
)

type bodyPart uint8

const (
	inData bodyPart = iota
	inChunkLine
	inChunkEnd
	inTrailers
	bodyDone
)

// A Decoder takes the framing off a body, sized or chunked. It is strict about
// line endings, since a chunk that can be read two ways can hide a request.
type Decoder struct {
	scan     FieldScanner // its Pos also serves the chunk line
	left     int64        // of this chunk, or of a sized body
	allowed  int64        // how much more the limit admits
	excess   int64        // framing bytes that no data has made up for
	trailers message.Fields
	part     bodyPart
	chunked  bool
}

// NewDecoder reads length bytes or, if length is negative, chunks of up to limit
// bytes in all. For a body that ends with its connection, give math.MaxInt64.
func NewDecoder(length, limit int64) Decoder {
	if length < 0 {
		return Decoder{chunked: true, part: inChunkLine, allowed: limit}
	}
	if length == 0 {
		return Decoder{part: bodyDone}
	}
	return Decoder{left: length}
}

// Done reports whether the body has ended.
func (d *Decoder) Done() bool { return d.part == bodyDone }

// Left returns how much of a sized body is still to come, or -1 if it is chunked.
func (d *Decoder) Left() int64 {
	if d.chunked {
		return -1
	}
	return d.left
}

// Announced returns how much of a sized body, or of the current chunk, is still to come.
func (d *Decoder) Announced() int64 { return d.left }

// Trailers returns the fields that followed a chunked body. They are a copy.
func (d *Decoder) Trailers() message.Fields { return d.trailers }

// Next consumes n bytes of data, of which piece is body. It needs the rest again,
// with more, when n is 0.
func (d *Decoder) Next(data []byte, maxTrailers int) (piece []byte, n int, err *Error) {
	switch d.part {
	case inChunkLine:
		n, err = d.readChunkLine(data, maxTrailers)
	case inChunkEnd:
		n, err = d.readChunkEnd(data)
	case inTrailers:
		n, err = d.readTrailers(data, maxTrailers)
	default:
		n = d.readData(len(data))
		piece = data[:n:n]
	}
	return piece, n, err
}

func (d *Decoder) readData(available int) int {
	n := min(int64(available), d.left)
	d.left -= n
	switch {
	case d.left == 0 && d.chunked:
		d.part = inChunkEnd
	case d.left == 0:
		d.part = bodyDone
	}
	return int(n)
}

func (d *Decoder) readChunkEnd(data []byte) (int, *Error) {
	if ok, err := lineEnds(data, ErrChunkEnd); !ok {
		return 0, err
	}
	d.part = inChunkLine
	return 2, nil
}

func (d *Decoder) readChunkLine(data []byte, maxExcess int) (int, *Error) {
	if len(data) > 0 && message.Unhex(data[0]) < 0 {
		return 0, ErrChunkSize
	}
	data = data[:min(len(data), maxChunkLine)]
	end := message.SkipValue(data, d.scan.Pos)
	d.scan.Pos = end
	if ok, err := lineEnds(data[end:], ErrChunkExt); !ok {
		if err == nil && len(data) == maxChunkLine {
			err = ErrChunkExtBig
		}
		return 0, err
	}
	size, err := parseChunkLine(data[:end])
	d.excess = max(0, d.excess+int64(end)-freeChunkLine-min(size, math.MaxInt32))
	switch {
	case err != nil:
		return 0, err
	case size > d.allowed:
		return 0, ErrBodySize
	case d.excess > int64(maxExcess):
		return 0, ErrChunkExtBig
	case size == 0:
		d.part = inTrailers
	default:
		d.part = inData
	}
	d.left, d.scan.Pos = size, 0
	d.allowed -= size
	return end + 2, nil
}

func (d *Decoder) readTrailers(data []byte, limit int) (int, *Error) {
	data = data[:min(len(data), limit)]
	for {
		switch name, _, err := d.scan.Next(data); {
		case err != nil:
			return 0, err
		case d.scan.endings&bareLF != 0:
			return 0, ErrLineEnding
		case d.scan.Done:
			d.trailers, d.part = bytes.Clone(data[:d.scan.line]), bodyDone
			return d.scan.Pos, nil
		case name == nil && len(data) == limit:
			return 0, ErrHeaderSize
		case name == nil:
			return 0, nil
		}
	}
}

// parseChunkLine returns a chunk's size. Extensions mean nothing to us, but a
// malformed one may end elsewhere for a proxy, so they are checked.
func parseChunkLine(line []byte) (size int64, err *Error) {
	for ; len(line) > 0 && message.Unhex(line[0]) >= 0; line = line[1:] {
		if size > math.MaxInt64>>4 {
			return 0, ErrChunkSize
		}
		size = size<<4 | int64(message.Unhex(line[0]))
	}
	if len(line) > 0 && !bytes.HasPrefix(message.SkipBlanks(line), []byte(";")) {
		return 0, ErrChunkSize
	}
	for len(line) > 0 {
		var ok bool
		line, ok = cutExtension(line)
		if !ok {
			return 0, ErrChunkExt
		}
	}
	return size, nil
}

// cutExtension takes ;name or ;name=value off p (RFC 9112, section 7.1.1).
func cutExtension(p []byte) (rest []byte, ok bool) {
	if p, ok = bytes.CutPrefix(message.SkipBlanks(p), []byte(";")); !ok {
		return nil, false
	}
	p, ok = cutToken(message.SkipBlanks(p))
	if !ok {
		return nil, false
	}
	value, ok := bytes.CutPrefix(message.SkipBlanks(p), []byte("="))
	if !ok {
		return p, true
	}
	value = message.SkipBlanks(value)
	if len(value) > 0 && value[0] == '"' {
		return cutQuoted(value)
	}
	return cutToken(value)
}

func cutToken(p []byte) (rest []byte, ok bool) {
	end := message.Skip(p, 0, message.TokenByte)
	return p[end:], end > 0
}

func cutQuoted(p []byte) (rest []byte, ok bool) {
	for i := 1; i < len(p); i++ {
		switch p[i] {
		case '"':
			return p[i+1:], true
		case '\\':
			i++
		}
	}
	return nil, false
}
