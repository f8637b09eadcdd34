package httpwire

import (
	"encoding/binary"
	"math/bits"
)

// Nearly every request is written in the same tidy way. The functions here take
// such input in fewer steps. They accept only what the general rules would, and
// leave anything else to them.

// parseUsualStart takes a GET of a plain path and its Host line in one pass, or
// else leaves h untouched.
func (h *RequestHead) parseUsualStart(data []byte, maxTarget int) bool {
	const method, middle = "GET ", " HTTP/1.1\r\nHost: "
	if !hasPrefix(data, method+"/") {
		return false
	}
	path := Span{len(method), skip(data, len(method+"/"), pathByte)}
	target := path
	if path.To < len(data) && data[path.To] == '?' {
		target.To = skip(data, path.To, queryByte)
	}
	if target.To-target.From > maxTarget || !hasPrefix(data[target.To:], middle) {
		return false
	}
	host := target.To + len(middle)
	end := skip(data, host, hostByte)
	if end > host && end < len(data) && data[end] == ':' {
		end = skipDigits(data, end+1)
	}
	if !hasPrefix(data[end:], CRLF) {
		return false
	}
	h.Method.To, h.Target, h.Path, h.fields = len("GET"), target, path, host-len("Host: ")
	h.part, h.hasHost, h.scan.endings = inFields, true, crLF
	h.scan.Begin(end + len(CRLF))
	return true
}

// notedNames has a bit for each first letter of a field that noteField looks at,
// by the length of its name.
var notedNames = func() (table [32]uint32) {
	for _, name := range []string{"Host", "Expect", "Upgrade", "Connection", "Content-Length", "Transfer-Encoding"} {
		table[len(name)] |= 1 << (name[0] % 32)
	}
	return table
}()

// parseUsualFields takes whole lines that end in CR LF, as long as they have no tab.
func (h *RequestHead) parseUsualFields(data []byte) *Error {
	s := &h.scan
	if s.Pos != s.line || s.endings != crLF {
		return nil
	}
	for line := s.line; line+2 <= len(data); {
		if binary.LittleEndian.Uint16(data[line:]) == crlfWord {
			s.Pos, s.Done = line+2, true
			break
		}
		colon := line
		for colon+8 <= len(data) {
			if others := notNameLike(binary.LittleEndian.Uint64(data[colon:])); others != 0 {
				colon += bits.TrailingZeros64(others) / 8
				break
			}
			colon += 8
		}
		colon = skip(data, colon, tokenByte)
		end := nextControl(data, colon)
		if end+2 > len(data) || binary.LittleEndian.Uint16(data[end:]) != crlfWord || colon == line || data[colon] != ':' {
			break
		}
		s.Begin(end + 2)
		if notedNames[uint(colon-line)%32]&(1<<(data[line]%32)) != 0 {
			if err := h.noteField(data[line:colon], data[colon+1:end]); err != nil {
				return err
			}
		}
		line = end + 2
	}
	return nil
}

const (
	crlfWord = '\r' | '\n'<<8
	ones     = 0x0101010101010101 // the lowest bit of each byte of a word
	highs    = 0x8080808080808080 // and the top bit
)

// nextControl returns the index of the first control character from i on, or len(p).
// It looks at sixteen bytes at a time, since values make up most of a request.
func nextControl(p []byte, i int) int {
	for rest := p[i:]; len(rest) >= 16; rest = rest[16:] {
		low, high := controlsIn(binary.LittleEndian.Uint64(rest)), controlsIn(binary.LittleEndian.Uint64(rest[8:]))
		if low|high != 0 {
			if low != 0 {
				return i + bits.TrailingZeros64(low)/8
			}
			return i + 8 + bits.TrailingZeros64(high)/8
		}
		i += 16
	}
	for i < len(p) && p[i] >= ' ' && p[i] != 0x7f {
		i++
	}
	return i
}

// controlsIn sets the top bit of each byte that is below a space, or is DEL. Adding
// one within seven bits turns DEL into 0, and so one comparison finds both.
func controlsIn(word uint64) uint64 {
	next := (word&^highs + ones) | highs
	return ^(next - ones*(' '+1) | word) & highs
}

// notNameLike sets the top bit of each byte that is neither a letter nor a hyphen.
// Each sum below carries into a byte's top bit if the byte is past a bound.
func notNameLike(word uint64) uint64 {
	low := word &^ highs
	lower := low | ones*0x20
	letters := (lower + ones*(0x80-'a')) &^ (lower + ones*(0x7f-'z'))
	notHyphens := (low ^ ones*'-') + ones*0x7f
	return (notHyphens&^letters | word) & highs
}
