package httpwire

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/evloop/evloop/reactor/http1/internal/message"
)

// Nearly every request is written in the same tidy way. The functions here take
// such input in fewer steps. They accept only what the general rules would, and
// leave anything else to them.

// The text between the target and the host of a tidy request.
const version, hostName = " HTTP/1.1\r\n", "Host: "

// A KnownHost is the last Host line that was found valid, with the version before it. Most requests to a server
// name the same host, and comparing that is cheaper than checking it again. The zero value knows none.
type KnownHost struct{ text []byte }

// learn reports whether p begins with a version and a tidy Host line, and if so keeps those.
func (k *KnownHost) learn(p []byte) bool {
	host, ok := bytes.CutPrefix(p, []byte(version+hostName))
	if !ok {
		return false
	}
	size := message.Skip(host, 0, message.HostByte)
	if size > 0 && size < len(host) && host[size] == ':' {
		size = message.SkipDigits(host, size+1)
	}
	if !hasPrefix(host[size:], CRLF) {
		return false
	}
	k.text = append(k.text[:0], p[:len(version+hostName)+size+len(CRLF)]...)
	return true
}

// parseUsualStart takes a GET of a plain path and its Host line in one pass, or else leaves h untouched.
func (h *RequestHead) parseUsualStart(data []byte, maxTarget int, known *KnownHost) bool {
	const method = "GET "
	if len(data) <= len(method) || string(data[:len(method+"/")]) != method+"/" {
		return false
	}
	pathEnd := message.Skip(data, len(method+"/"), message.PathByte)
	targetEnd := pathEnd
	if pathEnd < len(data) && data[pathEnd] == '?' {
		targetEnd = message.Skip(data, pathEnd, message.QueryByte)
	}
	rest := data[targetEnd:]
	hasHost := len(known.text) > 0 && bytes.HasPrefix(rest, known.text) || known.learn(rest)
	if !hasHost || targetEnd-len(method) > maxTarget {
		return false
	}
	h.Method.To, h.Target, h.Path = len("GET"), Span{len(method), targetEnd}, Span{len(method), pathEnd}
	h.part, h.hasHost, h.fields, h.scan.endings = inFields, true, targetEnd+len(version), crLF
	h.scan.Begin(targetEnd + len(known.text))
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
