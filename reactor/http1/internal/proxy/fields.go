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
		if f := &specialFields[i-1]; string(name) == f.name || string(name) == f.lower || message.EqualFold(name, f.name) {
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
	kinds    fieldKind
	fromHost message.Fields // the lines from Host on
}

func (s sighting) has(kind fieldKind) bool { return s.kinds&kind != 0 }

// appendEndToEnd adds fields to dst, each in its plainest form, without those of the dropped
// kinds and those that Connection names. Connection must be among the dropped. It also returns what it saw.
func appendEndToEnd(dst []byte, fields message.Fields, dropped fieldKind) (_ []byte, seen sighting) {
	start := len(dst)
	var named map[string]bool
	// Nearly all lines go on as they are, so those from uncopied on are copied together.
	uncopied := fields
	for len(fields) > 0 {
		line := fields[:bytes.IndexByte(fields, '\n')+1]
		colon := bytes.IndexByte(line, ':')
		kind := kindOf(line[:colon])
		if kind == hostField && !seen.has(hostField) {
			seen.fromHost = fields
		}
		seen.kinds |= kind
		if kind&dropped == 0 && isPlainValue(line[colon+1:]) {
			fields = fields[len(line):]
			continue
		}
		dst = append(dst, uncopied[:len(uncopied)-len(fields)]...)
		fields = fields[len(line):]
		uncopied = fields
		switch {
		case kind == connectionField:
			_, value, _ := line.Cut()
			named = addOptions(named, value)
		case kind&dropped == 0:
			name, value, _ := line.Cut()
			dst = message.AppendField(dst, name, value)
		}
	}
	dst = append(dst, uncopied...)
	if named != nil {
		dst = dst[:start+len(removeNamed(dst[start:], named))]
	}
	return dst, seen
}

// isPlainValue reports whether what follows a colon is one space, a value with no blanks around it, and CR LF.
func isPlainValue(p []byte) bool {
	n := len(p)
	return n > 3 && p[0] == ' ' && p[1] > ' ' && p[n-3] > ' ' && p[n-2] == '\r'
}

// addOptions adds the fields that a Connection header names to a set, which the usual options do not need.
func addOptions(named map[string]bool, list []byte) map[string]bool {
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
