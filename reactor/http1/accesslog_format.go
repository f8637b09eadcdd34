package http1

import (
	"fmt"
	"net/netip"
	"strconv"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// A logEntry is what an access log says of one exchange. Its bytes are the request's.
type logEntry struct {
	Outcome
	client               netip.Addr
	method, host, target []byte
	referrer, agent      []byte
	protocol             string // empty if the request was refused before it had stated one
}

func newLogEntry(r *Request, o Outcome) logEntry {
	e := logEntry{Outcome: o, client: r.ClientIP(), referrer: r.header("Referer"), agent: r.header("User-Agent")}
	if target := r.target(); len(target) > 0 {
		e.method, e.host, e.target, e.protocol = r.head().Method, r.host(), target, r.Proto()
	}
	return e
}

// appendCombined appends a line of the Combined Log Format. stamp is its part from the address to the request.
func (e *logEntry) appendCombined(dst, stamp []byte) []byte {
	if e.client.IsValid() {
		dst = e.client.AppendTo(dst)
	} else {
		dst = append(dst, '-')
	}
	dst = append(dst, stamp...)
	if len(e.target) == 0 {
		dst = appendQuoted(dst, nil)
	} else {
		dst = appendEscaped(append(dst, ' ', '"'), e.method)
		dst = appendEscaped(append(dst, ' '), e.target)
		dst = append(append(append(dst, ' '), e.protocol...), '"')
	}
	dst = strconv.AppendInt(append(dst, ' '), int64(e.Status), 10)
	dst = strconv.AppendInt(append(dst, ' '), e.Bytes, 10)
	return append(appendQuoted(appendQuoted(dst, e.referrer), e.agent), '\n')
}

// appendQuoted appends a space, and text as one field.
func appendQuoted(dst, text []byte) []byte {
	if len(text) == 0 {
		return append(dst, ` "-"`...)
	}
	return append(appendEscaped(append(dst, ' ', '"'), text), '"')
}

// appendEscaped appends text in a form that cannot break its field or drive a terminal.
func appendEscaped(dst, text []byte) []byte {
	for _, b := range text {
		if b < ' ' || b > '~' || b == '"' || b == '\\' {
			dst = appendHexEscape(dst, b)
		} else {
			dst = append(dst, b)
		}
	}
	return dst
}

func appendHexEscape(dst []byte, b byte) []byte {
	const digits = "0123456789ABCDEF"
	return append(dst, '\\', 'x', digits[b>>4], digits[b&0xf])
}

// appendJSON appends a line of JSON. Package json would replace the bytes that are not UTF-8 with one and the same
// character, and would let a terminal's C1 controls through.
func (e *logEntry) appendJSON(dst []byte) []byte {
	var address [64]byte
	var failure []byte
	if e.Err != nil {
		failure = []byte(e.Err.Error())
	}
	dst = e.Start.AppendFormat(append(dst, `{"time":"`...), "2006-01-02T15:04:05.000Z07:00")
	dst = appendJSONString(append(dst, `","client":`...), e.client.AppendTo(address[:0]))
	dst = appendJSONString(append(dst, `,"method":`...), e.method)
	dst = appendJSONString(append(dst, `,"host":`...), e.host)
	dst = appendJSONString(append(dst, `,"target":`...), e.target)
	dst = appendJSONString(append(dst, `,"protocol":`...), []byte(e.protocol))
	dst = strconv.AppendInt(append(dst, `,"status":`...), int64(e.Status), 10)
	dst = strconv.AppendInt(append(dst, `,"bytes":`...), e.Bytes, 10)
	dst = strconv.AppendFloat(append(dst, `,"duration":`...), e.Duration.Seconds(), 'f', 6, 64)
	dst = appendJSONString(append(dst, `,"upstream":`...), []byte(e.Upstream))
	dst = appendJSONString(append(dst, `,"referer":`...), e.referrer)
	dst = appendJSONString(append(dst, `,"user_agent":`...), e.agent)
	dst = appendJSONString(append(dst, `,"error":`...), failure)
	return append(dst, '}', '\n')
}

func appendJSONString(dst, text []byte) []byte {
	dst = append(dst, '"')
	for len(text) > 0 {
		char, size := utf8.DecodeRune(text)
		switch {
		case char == utf8.RuneError && size == 1:
			dst = appendHexEscape(append(dst, '\\'), text[0])
		case char == '"' || char == '\\':
			dst = append(dst, '\\', text[0])
		case unicode.IsPrint(char):
			dst = append(dst, text[:size]...)
		default:
			for _, unit := range utf16.AppendRune(nil, char) {
				dst = fmt.Appendf(dst, `\u%04x`, unit)
			}
		}
		text = text[size:]
	}
	return append(dst, '"')
}
