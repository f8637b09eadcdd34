package websocket

import (
	"crypto/sha1"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/evloop/evloop/reactor/http1"
)

const (
	version           = "13"
	nonceSize         = 16
	subprotocolHeader = "Sec-WebSocket-Protocol"
	// acceptSuffix is fixed by RFC 6455, section 4.2.2.
	acceptSuffix = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
)

// Upgrade answers a WebSocket handshake, and gives the connection to h, whose OnOpen runs once the
// running callback has returned. Call it on the loop, from an [http1.Handler] or later if the reply
// was deferred. Headers already set on w, such as cookies, are sent too. A nil cfg means the defaults.
//
// Upgrade always ends the HTTP reply. A request that is not a valid handshake, or comes from a page that is not
// allowed, gets a 4xx status with the reason, and Upgrade returns [ErrHandshake]. If the client has
// gone it returns [net.ErrClosed]. After an error h is never called, and nothing is left to do.
func Upgrade(w *http1.Response, r *http1.Request, h Handler, cfg *Config) error {
	if r.Conn() == nil {
		return net.ErrClosed
	}
	if cfg == nil {
		cfg = new(Config)
	}
	l := r.Conn().Loop()
	l.CheckGoroutine("websocket.Upgrade")
	o := readOffer(r)
	if status, reason := o.objection(r, cfg); status != 0 {
		refuse(w, status, reason)
		return fmt.Errorf("%w: %s", ErrHandshake, reason)
	}

	t := newTerms(l, cfg)
	t.subprotocol = o.choose(cfg.Subprotocols)
	if t.subprotocol != "" {
		w.SetHeader(subprotocolHeader, t.subprotocol)
	}
	var z *compression
	if cfg.Compress {
		if agreed, ok := acceptDeflate(o.extensions, cfg); ok {
			w.SetHeader(extensionsHeader, agreed.String())
			z = newCompression(agreed.server, agreed.client, cfg)
		}
	}
	w.SetHeader("Sec-WebSocket-Accept", acceptKey(o.keys[0]))
	err := w.Upgrade("websocket", newReceiver(h, t, z))
	if err != nil {
		w.Abort() // The caller had begun another reply.
	}
	return err
}

// acceptKey is the server's proof that it has read the client's key.
func acceptKey(key string) string {
	digest := sha1.Sum([]byte(key + acceptSuffix))
	return base64.StdEncoding.EncodeToString(digest[:])
}

// An offer holds every line of the handshake's headers, since most may appear only once.
type offer struct {
	keys, versions, origins, subprotocols, extensions []string
}

func readOffer(r *http1.Request) (o offer) {
	for name, value := range r.Headers() {
		switch {
		case strings.EqualFold(name, "Sec-WebSocket-Key"):
			o.keys = append(o.keys, value)
		case strings.EqualFold(name, "Sec-WebSocket-Version"):
			o.versions = append(o.versions, value)
		case strings.EqualFold(name, "Origin"):
			o.origins = append(o.origins, strings.ToLower(value))
		case strings.EqualFold(name, extensionsHeader):
			o.extensions = append(o.extensions, value)
		case strings.EqualFold(name, subprotocolHeader):
			o.subprotocols = append(o.subprotocols, value)
		}
	}
	o.subprotocols, o.extensions = listOf(o.subprotocols), listOf(o.extensions)
	return o
}

// listOf returns the elements of a header's lines, which may each hold several.
func listOf(lines []string) (elements []string) {
	for _, line := range lines {
		for element := range strings.SplitSeq(line, ",") {
			element = strings.Trim(element, " \t")
			if element != "" {
				elements = append(elements, element)
			}
		}
	}
	return elements
}

// objection returns a status of 0 for a handshake that is to be accepted.
func (o *offer) objection(r *http1.Request, cfg *Config) (status int, reason string) {
	switch {
	case r.Method() != http.MethodGet:
		return http.StatusMethodNotAllowed, "a WebSocket handshake must be a GET request"
	case r.Proto() != "HTTP/1.1":
		return http.StatusBadRequest, "a WebSocket handshake needs HTTP/1.1"
	case !r.HeaderHasToken("Upgrade", "websocket"):
		return http.StatusUpgradeRequired, "this is a WebSocket endpoint, and the request has no Upgrade: websocket"
	case !r.HeaderHasToken("Connection", "upgrade"):
		return http.StatusBadRequest, "the request has no Connection: Upgrade"
	case r.ContentLength() != 0:
		return http.StatusBadRequest, "a WebSocket handshake must have no body"
	case len(o.versions) != 1:
		return http.StatusBadRequest, "the request must have one Sec-WebSocket-Version"
	case o.versions[0] != version:
		return http.StatusUpgradeRequired, "Sec-WebSocket-Version must be " + version
	case len(o.keys) != 1 || !isNonce(o.keys[0]):
		return http.StatusBadRequest, "the request must have one Sec-WebSocket-Key, of 16 bytes in base64"
	case len(o.origins) > 1:
		return http.StatusBadRequest, "the request has more than one Origin"
	case len(o.origins) == 1 && !cfg.allows(o.origins[0], r):
		return http.StatusForbidden, "a page from this Origin may not connect to this Host"
	}
	return 0, ""
}

func isNonce(key string) bool {
	nonce, err := base64.StdEncoding.DecodeString(key)
	return err == nil && len(nonce) == nonceSize
}

func (o *offer) choose(spoken []string) string {
	for _, subprotocol := range spoken {
		if slices.Contains(o.subprotocols, subprotocol) {
			return subprotocol
		}
	}
	return ""
}

func (c *Config) allows(origin string, r *http1.Request) bool {
	_, secure := r.Conn().TLSState()
	return isOwnOrigin(origin, strings.ToLower(r.Host()), secure) || c.AllowOrigin != nil && c.AllowOrigin(origin)
}

// isOwnOrigin takes an https page for ours on a plain connection too, as a proxy may have ended the TLS.
func isOwnOrigin(origin, host string, secure bool) bool {
	scheme, authority, _ := strings.Cut(origin, "://")
	var usualPort string
	switch {
	case scheme == "https":
		usualPort = ":443"
	case scheme == "http" && !secure:
		usualPort = ":80"
	default:
		return false
	}
	return strings.TrimSuffix(authority, usualPort) == strings.TrimSuffix(host, usualPort)
}

func refuse(w *http1.Response, status int, reason string) {
	w.SetStatus(status)
	w.SetHeader("Sec-WebSocket-Version", version)
	switch status {
	case http.StatusMethodNotAllowed:
		w.SetHeader("Allow", http.MethodGet)
	case http.StatusUpgradeRequired:
		w.SetHeader("Upgrade", "websocket")
		w.SetHeader("Connection", "Upgrade")
	}
	_, _ = w.WriteString(reason + "\n") // The status says enough, if the caller's headers rule a body out.
	w.End()
}
