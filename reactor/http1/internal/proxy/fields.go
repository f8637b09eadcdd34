package proxy

import (
	"bytes"
	"strings"

	"github.com/evloop/evloop/reactor/http1/internal/message"
)

// A fieldKind is a set of the fields that a proxy has to notice, or does not pass on.
type fieldKind uint16

const (
	hopField        fieldKind = 1 << iota // it concerns one connection (RFC 9110, section 7.6.1)
	connectionField                       // it may name further hop-by-hop fields
	teField
	lengthField
	trailerField
	hostField
	expectField
	forwardedField // a claim about the client, which only a proxy may make
	dateField
	typeField

	notInReplies  = hopField | connectionField | teField | lengthField
	notInRequests = notInReplies | hostField | expectField | forwardedField
	notInTrailers = notInRequests | trailerField
)

type specialField struct {
	name, lower string // as HTTP/1 usually spells it, and as HTTP/2 does
	kind        fieldKind
}

func special(name string, kind fieldKind) specialField {
	return specialField{name, strings.ToLower(name), kind}
}

// specialFields has the names that are of some kind, but for those that begin with X-Forwarded.
var specialFields = [...]specialField{
	special("Content-Length", lengthField), special("Connection", connectionField), special("Content-Type", typeField),
	special("Host", hostField), special("Date", dateField), special("Keep-Alive", hopField),
	special("Transfer-Encoding", hopField), special("Upgrade", hopField), special("Proxy-Connection", hopField),
	special("Proxy-Authenticate", hopField), special("Proxy-Authorization", hopField), special("TE", teField),
	special("Trailer", trailerField), special("Expect", expectField), special("Forwarded", forwardedField),
}

// specialByShape leads from the length and the first letter of a name to the one special field that it could be:
// it has 1 more than the index of that.
var specialByShape = func() (table [32][32]uint8) {
	for i, f := range specialFields {
		place := &table[len(f.name)][f.name[0]%32]
		if *place != 0 {
			panic("two special fields have the same shape")
		}
		*place = uint8(i + 1)
	}
	return table
}()

func kindOf(name []byte) fieldKind {
	if i := specialByShape[len(name)%32][name[0]%32]; i != 0 {
		f := &specialFields[i-1]
		likeliest := f.name
		if name[0] >= 'a' {
			likeliest = f.lower
		}
		if string(name) == likeliest || message.EqualFold(name, f.name) {
			return f.kind
		}
	}
	// CGI and its heirs read an underscore as a hyphen.
	isDash := func(b byte) bool { return b == '-' || b == '_' }
	if name[0]|0x20 == 'x' && len(name) > len("X-Forwarded-") && isDash(name[1]) && isDash(name[11]) && message.EqualFold(name[2:11], "Forwarded") {
		return forwardedField
	}
	return 0
}

// A sighting is what a pass over a message's fields has noticed, so that nobody need search them again.
type sighting struct {
	kinds            fieldKind
	hostFrom, hostTo int // from behind the colon of Host to its LF
}

// host returns the value of Host in the fields that were seen.
func (s sighting) host(fields message.Fields) []byte {
	value := fields[s.hostFrom:s.hostTo]
	if n := len(value); n > 0 && value[n-1] == '\r' {
		value = value[:n-1]
	}
	return message.TrimBlanks(value)
}

func (s sighting) has(kind fieldKind) bool { return s.kinds&kind != 0 }

// appendEndToEnd adds fields to dst, each in its plainest form, without those of the dropped
// kinds and those that Connection names. Connection must be among the dropped. It also returns what it saw.
func appendEndToEnd(dst []byte, fields message.Fields, dropped fieldKind) (_ []byte, seen sighting) {
	start := len(dst)
	var named map[string]bool
	// Nearly all lines go on as they are, so those from uncopied on are copied together.
	uncopied := 0
	for from, to := 0, 0; from < len(fields); from = to {
		to = from + bytes.IndexByte(fields[from:], '\n') + 1
		colon := from + bytes.IndexByte(fields[from:], ':')
		kind := kindOf(fields[from:colon])
		if kind == hostField && !seen.has(hostField) {
			seen.hostFrom, seen.hostTo = colon+1, to-1
		}
		seen.kinds |= kind
		if kind&dropped == 0 && isPlainValue(fields[colon+1:to]) {
			continue
		}
		if uncopied < from {
			dst = append(dst, fields[uncopied:from]...)
		}
		uncopied = to
		switch {
		case kind == connectionField:
			named = addOptions(named, fields[from:to])
		case kind&dropped == 0:
			dst = appendPlainly(dst, fields[from:to])
		}
	}
	if uncopied < len(fields) {
		dst = append(dst, fields[uncopied:]...)
	}
	if named != nil {
		dst = dst[:start+len(removeNamed(dst[start:], named))]
	}
	return dst, seen
}

func appendPlainly(dst []byte, line message.Fields) []byte {
	name, value, _ := line.Cut()
	return message.AppendField(dst, name, value)
}

// isPlainValue reports whether what follows a colon is one space, a value with no blanks around it, and CR LF.
func isPlainValue(p []byte) bool {
	n := len(p)
	return n > 3 && p[0] == ' ' && p[1] > ' ' && p[n-3] > ' ' && p[n-2] == '\r'
}

// addOptions adds the fields that a Connection header names to a set, which the usual options do not need.
func addOptions(named map[string]bool, line message.Fields) map[string]bool {
	_, list, _ := line.Cut()
	if string(list) == "keep-alive" {
		return named
	}
	for more := true; more; {
		var option []byte
		option, list, more = message.CutItem(list)
		if message.EqualFold(option, "keep-alive") || message.EqualFold(option, "close") || message.EqualFold(option, "upgrade") {
			continue
		}
		if named == nil {
			named = map[string]bool{}
		}
		named[string(bytes.ToLower(option))] = true
	}
	return named
}

// removeNamed takes the fields of a set out of fields, in place.
func removeNamed(fields message.Fields, named map[string]bool) message.Fields {
	kept := fields[:0]
	for len(fields) > 0 {
		name, _, rest := fields.Cut()
		if !named[string(bytes.ToLower(name))] {
			kept = append(kept, fields[:len(fields)-len(rest)]...)
		}
		fields = rest
	}
	return kept
}

// addingUp lists the fields whose lines add up, so that those of a handler and of an upstream both count.
var addingUp = []byte("Set-Cookie, Vary, Link, Via, Server-Timing, WWW-Authenticate, Trailer, Cache-Status, Proxy-Status, " +
	"Content-Security-Policy, Content-Security-Policy-Report-Only, Access-Control-Expose-Headers")

// removePreset takes out of fields, in place, the lines that would double one of preset.
func removePreset(fields, preset message.Fields) message.Fields {
	if len(preset) == 0 {
		return fields
	}
	kept := fields[:0]
	for len(fields) > 0 {
		name, value, rest := fields.Cut()
		_, _, doubles := preset.Find(string(name))
		if !doubles || message.ListHas(addingUp, string(name)) || forbidsSharing(name, value) && !preset.HasToken("Cache-Control", "no-store") {
			kept = append(kept, fields[:len(fields)-len(rest)]...)
		}
		fields = rest
	}
	return kept
}

// forbidsSharing reports whether a field keeps a reply out of shared caches. No handler's default may undo that.
func forbidsSharing(name, value []byte) bool {
	return message.EqualFold(name, "Cache-Control") &&
		(message.ListHas(value, "private") || message.ListHas(value, "no-store") || message.ListHas(value, "no-cache"))
}
