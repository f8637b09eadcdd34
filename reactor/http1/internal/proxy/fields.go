package proxy

import (
	"bytes"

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

// specialFields has the names that are of some kind, by their length.
var specialFields = func() (byLength [len("Proxy-Authorization") + 1][]specialField) {
	for _, f := range []specialField{
		{"Keep-Alive", hopField}, {"Proxy-Connection", hopField}, {"Proxy-Authenticate", hopField},
		{"Proxy-Authorization", hopField}, {"Transfer-Encoding", hopField}, {"Upgrade", hopField},
		{"Connection", connectionField}, {"TE", teField}, {"Content-Length", lengthField}, {"Trailer", trailerField},
		{"Host", hostField}, {"Expect", expectField}, {"Forwarded", forwardedField}, {"Date", dateField},
		{"Content-Type", typeField},
	} {
		byLength[len(f.name)] = append(byLength[len(f.name)], f)
	}
	return byLength
}()

type specialField struct {
	name string
	kind fieldKind
}

func kindOf(name []byte) fieldKind {
	if len(name) < len(specialFields) {
		for _, f := range specialFields[len(name)] {
			if name[0]|0x20 == f.name[0]|0x20 && message.EqualFold(name, f.name) {
				return f.kind
			}
		}
	}
	// CGI and its heirs read an underscore as a hyphen.
	isDash := func(b byte) bool { return b == '-' || b == '_' }
	if len(name) > len("X-Forwarded-") && name[0]|0x20 == 'x' && isDash(name[1]) && isDash(name[11]) && message.EqualFold(name[2:11], "Forwarded") {
		return forwardedField
	}
	return 0
}

// appendEndToEnd adds fields to dst, each in its plainest form, without those of the dropped
// kinds and those that Connection names. It also returns the kinds that it saw.
func appendEndToEnd(dst []byte, fields message.Fields, dropped fieldKind) (_ []byte, seen fieldKind) {
	start := len(dst)
	var named map[string]bool
	for len(fields) > 0 {
		var name, value []byte
		name, value, fields = fields.Cut()
		kind := kindOf(name)
		seen |= kind
		if kind == connectionField {
			named = addOptions(named, value)
		}
		if kind&dropped == 0 {
			dst = append(append(append(append(dst, name...), ": "...), value...), "\r\n"...)
		}
	}
	if named != nil {
		dst = dst[:start+len(removeNamed(dst[start:], named))]
	}
	return dst, seen
}

// addOptions adds the fields that a Connection header names to a set, which the usual options do not need.
func addOptions(named map[string]bool, list []byte) map[string]bool {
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
