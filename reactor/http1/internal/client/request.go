package client

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"github.com/evloop/evloop/reactor/http1/internal/message"
)

// A Request is the part of http1.ClientRequest that is sent.
type Request struct {
	Method     string
	URL        string
	Header     http.Header
	Body       []byte
	StreamBody bool
	// StreamReply says that the reply's body goes to the caller piece by piece, and is not collected.
	StreamReply bool
}

// CheckMethod returns an error if a request cannot have the method.
func CheckMethod(method string) error {
	if !message.IsToken(method) || method == http.MethodConnect {
		return fmt.Errorf("http1: cannot send the method %q", method)
	}
	return nil
}

// AppendTarget adds a request's target to dst, and escapes the bytes that would end it.
func AppendTarget(dst []byte, target string) []byte {
	for _, b := range []byte(target) {
		if b <= ' ' || b == 0x7f || b == '#' {
			dst = fmt.Appendf(dst, "%%%02X", b)
		} else {
			dst = append(dst, b)
		}
	}
	return dst
}

// describe puts req, whose URL is u, into h.
func (req *Request) describe(h *message.Head, u *url.URL) error {
	if err := CheckMethod(req.Method); err != nil {
		return err
	}
	fields, err := req.fields(u)
	if err != nil {
		return err
	}
	h.Length, h.HasLength, err = req.length(fields)
	if err != nil {
		return err
	}
	h.Method, h.Target, h.Host = []byte(req.Method), AppendTarget(nil, u.RequestURI()), []byte(HostOf(u))
	if host, _, _ := fields.Find("Host"); len(host) > 0 {
		h.Host = slices.Clone(host)
	}
	h.Expects = fields.HasToken("Expect", "100-continue") && h.Length != 0
	h.Close = fields.HasToken("Connection", "close")
	var offers []byte
	for value, rest, ok := fields.Find("Upgrade"); ok; value, rest, ok = rest.Find("Upgrade") {
		offers = AppendOffer(offers, value)
	}
	if len(offers) > 0 || h.Close {
		fields = fields.Remove("Connection")
	}
	for _, name := range []string{"Host", "Content-Length", "Transfer-Encoding", "Upgrade", "Expect"} {
		fields = fields.Remove(name)
	}
	h.Fields, h.Upgrades = AppendUpgrade(fields, offers), len(offers) > 0
	return nil
}

// AppendUpgrade adds the fields that ask to switch to one of a list of protocols, unless that is empty.
func AppendUpgrade(dst message.Fields, offers []byte) message.Fields {
	if len(offers) == 0 {
		return dst
	}
	return message.AppendField(append(dst, "Connection: Upgrade\r\n"...), "Upgrade", offers)
}

// AppendOffer adds to a list of the protocols that a server may switch to.
func AppendOffer(list, protocols []byte) []byte {
	if len(list) > 0 && len(protocols) > 0 {
		list = append(list, ", "...)
	}
	return append(list, protocols...)
}

// fields returns req.Header as lines, with the defaults.
func (req *Request) fields(u *url.URL) (lines message.Fields, err error) {
	for _, name := range slices.Sorted(maps.Keys(req.Header)) {
		if !message.IsToken(name) {
			return nil, fmt.Errorf("http1: %q is not a valid header name", name)
		}
		for _, value := range req.Header[name] {
			lines = message.AppendField(lines, name, value)
		}
	}
	switch agent, _, ok := lines.Find("User-Agent"); {
	case !ok:
		lines = message.AppendField(lines, "User-Agent", "evloop")
	case len(agent) == 0:
		lines = lines.Remove("User-Agent")
	}
	if _, _, ok := lines.Find("Authorization"); !ok && u.User != nil {
		password, _ := u.User.Password()
		secret := base64.StdEncoding.EncodeToString([]byte(u.User.Username() + ":" + password))
		lines = message.AppendField(lines, "Authorization", "Basic "+secret)
	}
	return lines, nil
}

// length returns the size of the body, and whether the server is to be told it.
func (req *Request) length(fields message.Fields) (length int64, stated bool, err error) {
	text, _, given := fields.Find("Content-Length")
	length, valid := message.ParseLength(text)
	switch size := int64(len(req.Body)); {
	case req.StreamBody && size > 0:
		return 0, false, errors.New("http1: a request cannot have both Body and StreamBody")
	case given && (!valid || !req.StreamBody && length != size):
		return 0, false, fmt.Errorf("http1: the Content-Length %q is not the length of the body", text)
	case given:
		return length, true, nil
	case req.StreamBody:
		return message.UnknownLength, false, nil
	default:
		return size, size > 0 || req.Method == http.MethodPost || req.Method == http.MethodPut || req.Method == http.MethodPatch, nil
	}
}
