package httpwire

import (
	"encoding/binary"
	"math/bits"

	"github.com/evloop/evloop/reactor/http1/internal/message"
)

// Nearly every request is written in the same tidy way. The functions here take
// such input in fewer steps. They accept only what the general rules would, and
// leave anything else to them.

// parseUsualStart takes a GET of a plain path and its Host line in one pass, or
// else leaves h untouched.
func (h *RequestHead) parseUsualStart(data []byte, maxTarget int) bool {
	const method, version, hostName = "GET ", " HTTP/1.1\r\n", "Host: "
	const middle = version + hostName
	if len(data) <= len(method) || string(data[:len(method+"/")]) != method+"/" {
		return false
	}
	pathEnd := message.Skip(data, len(method+"/"), message.PathByte)
	targetEnd := pathEnd
	if pathEnd < len(data) && data[pathEnd] == '?' {
		targetEnd = message.Skip(data, pathEnd, message.QueryByte)
	}
	rest := data[targetEnd:]
	if targetEnd-len(method) > maxTarget || len(rest) < len(middle) || string(rest[:len(version)]) != version ||
		string(rest[len(version):len(middle)]) != hostName {
		return false
	}
	host := rest[len(middle):]
	size := message.Skip(host, 0, message.HostByte)
	if size > 0 && size < len(host) && host[size] == ':' {
		size = message.SkipDigits(host, size+1)
	}
	if len(host) < size+len(CRLF) || string(host[size:size+len(CRLF)]) != CRLF {
		return false
	}
	h.Method.To, h.Target, h.Path = len("GET"), Span{len(method), targetEnd}, Span{len(method), pathEnd}
	h.part, h.hasHost, h.fields, h.scan.endings = inFields, true, targetEnd+len(version), crLF
	h.scan.Begin(targetEnd + len(middle) + size + len(CRLF))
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
		colon = message.Skip(data, colon, message.TokenByte)
		end := message.NextControl(data, colon)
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

// notNameLike sets the top bit of each byte that is neither a letter nor a hyphen.
// Each sum below carries into a byte's top bit if the byte is past a bound.
func notNameLike(word uint64) uint64 {
	low := word &^ highs
	lower := low | ones*0x20
	letters := (lower + ones*(0x80-'a')) &^ (lower + ones*(0x7f-'z'))
	notHyphens := (low ^ ones*'-') + ones*0x7f
	return (notHyphens&^letters | word) & highs
}
