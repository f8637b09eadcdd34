package http1

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/message"
)

// A ClientRequest is what a [Client] is to send, and how the reply is to be delivered.
// Only URL is needed. The callbacks run on the loop, and a panic in one ends the call.
type ClientRequest struct {
	Method string // GET by default
	URL    string // http or https; a user and password in it are sent as basic authentication

	// Header is sent in the order of its names. The client adds the framing, and Host and User-Agent
	// unless they are given; an empty User-Agent is left out. Upgrade asks to switch protocols: see
	// [Reply.Conn]. "Expect: 100-continue" holds the body back until the server agrees, or for a second.
	Header http.Header

	// Body is the whole body. It is not copied, and must stay as it is until the call is done.
	Body []byte
	// StreamBody says that the body comes through [Call.Write] and [Call.End] instead. It is sent in
	// chunks, unless Header has a Content-Length.
	StreamBody bool
	// OnDrain is called when a streamed body can begin, and whenever the call stops being [Call.Full].
	OnDrain func()

	// OnInterim is given each 1xx reply but 101.
	OnInterim func(*Reply)
	// OnReply is given the reply as soon as its status and header are in.
	OnReply func(*Reply)
	// OnBody is given the reply's body piece by piece, and then [Reply.Body] stays empty.
	// The pieces are the caller's to keep. See [Call.PauseBody].
	OnBody func(piece []byte)
}

// A Reply is a server's answer. All of it is the caller's to keep.
type Reply struct {
	Status  int
	Header  Fields
	Body    []byte
	Trailer Fields

	// Conn is set after 101 Switching Protocols, and is the caller's from then on. It is paused, has no
	// idle timeout, and holds whatever followed the reply. Give it a handler with [reactor.Conn.HandOver].
	Conn *reactor.Conn
}

// An endpoint is where an origin's connections go.
type endpoint struct {
	network, addr string
	secure        bool
}

func endpointOf(u *url.URL) (endpoint, error) {
	e, port := endpoint{network: "tcp", secure: u.Scheme == "https"}, "80"
	switch {
	case e.secure:
		port = "443"
	case u.Scheme != "http":
		return e, errors.New("the URL must begin with http:// or https://")
	}
	if u.Hostname() == "" {
		return e, errors.New("the URL has no host")
	}
	port = cmp.Or(u.Port(), port)
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
		return e, errors.New("the port must be from 1 to 65535")
	}
	host := u.Hostname()
	if !strings.Contains(host, "%") { // A zone is the name of an interface, in which case matters.
		host = strings.ToLower(host)
	}
	e.addr = net.JoinHostPort(host, port)
	return e, nil
}

// hostOf returns u's Host header, in which the zone of an IPv6 address has no place.
func hostOf(u *url.URL) string {
	addr, zone, _ := strings.Cut(u.Host, "%")
	if end := strings.LastIndexByte(zone, ']'); end >= 0 {
		return addr + zone[end:]
	}
	return u.Host
}

func checkMethod(method string) error {
	if !message.IsToken(method) || method == http.MethodConnect {
		return fmt.Errorf("http1: cannot send the method %q", method)
	}
	return nil
}

// appendTarget escapes the bytes that would end a request's target.
func appendTarget(dst []byte, target string) []byte {
	for _, b := range []byte(target) {
		if b <= ' ' || b == 0x7f || b == '#' {
			dst = fmt.Appendf(dst, "%%%02X", b)
		} else {
			dst = append(dst, b)
		}
	}
	return dst
}

// encode puts req's head into t, and returns the length of its body, or -1 for chunks.
func (req *ClientRequest) encode(t *trip, u *url.URL) (length int64, err error) {
	if err := checkMethod(req.Method); err != nil {
		return 0, err
	}
	header, err := req.fields(u)
	if err != nil {
		return 0, err
	}
	if length, err = req.length(header); err != nil {
		return 0, err
	}
	host, _, _ := header.Find("Host")
	t.line = appendTarget(append(t.line, req.Method+" "...), u.RequestURI())
	t.line = message.AppendField(append(t.line, requestVersion...), "Host", cmp.Or(string(host), hostOf(u)))
	for value, rest, ok := header.Find("Upgrade"); ok; value, rest, ok = rest.Find("Upgrade") {
		t.offer(value)
	}
	t.expects = header.HasToken("Expect", "100-continue") && length != 0
	t.last = header.HasToken("Connection", "close")
	_, _, stated := header.Find("Content-Length")
	stated = stated || req.Method == http.MethodPost || req.Method == http.MethodPut || req.Method == http.MethodPatch
	for _, name := range []string{"Host", "Content-Length", "Transfer-Encoding", "Upgrade", "Expect"} {
		header = header.Remove(name)
	}
	if t.offers != nil {
		header = header.Remove("Connection")
	}
	t.out = header
	t.endHead(req.Method, length, stated, req.StreamBody)
	return length, nil
}

// fields returns req.Header as lines, with the defaults.
func (req *ClientRequest) fields(u *url.URL) (lines message.Fields, err error) {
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

func (req *ClientRequest) length(header message.Fields) (int64, error) {
	text, _, given := header.Find("Content-Length")
	length, valid := message.ParseLength(text)
	switch size := int64(len(req.Body)); {
	case req.StreamBody && size > 0:
		return 0, errors.New("http1: a request cannot have both Body and StreamBody")
	case given && (!valid || !req.StreamBody && length != size):
		return 0, fmt.Errorf("http1: the Content-Length %q is not the length of the body", text)
	case !req.StreamBody:
		return size, nil
	case given:
		return length, nil
	}
	return -1, nil
}
