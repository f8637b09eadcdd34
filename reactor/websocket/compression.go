package websocket

import (
	"fmt"
	"strconv"
	"strings"
)

const (
	extensionsHeader = "Sec-WebSocket-Extensions"
	deflateName      = "permessage-deflate"

	// A window is how far back compressed data may refer. These are its sizes, as powers of two.
	fewestWindowBits = 8
	mostWindowBits   = 15
	largestWindow    = 1 << mostWindowBits
)

// compression is the state of permessage-deflate (RFC 7692) on one connection. Where a
// method says so, it may be nil. With no context to keep and nothing under way, it holds no memory.
type compression struct {
	// Sending.
	window       int // the peer's
	keepsContext bool
	deflater     *deflater // only if keepsContext
	backlog      backlog

	// Receiving.
	peerKeepsContext bool
	history          []byte // the end of what has been inflated, if peerKeepsContext
	inflated         buffer
	inflation        *inflation // a message that has gone off the loop
	inflatedThisRead int
}

// held returns the memory that z keeps between callbacks. z may be nil.
func (z *compression) held() (bytes int) {
	if z == nil {
		return 0
	}
	if z.deflater != nil {
		bytes += deflaterSize
	}
	if z.inflation != nil {
		bytes += inflaterSize + max(cap(z.inflated.bytes()), z.inflation.room)
	}
	return bytes + cap(z.history) + z.backlog.held
}

// deflateParams are the parameters of one offer of permessage-deflate, or of the answer to it.
type deflateParams struct{ server, client direction }

// A direction is what is said about the messages that one side sends.
type direction struct {
	noContextTakeover bool
	windowBits        int // 0 if they are not mentioned
}

// parseExtension reads one element of a Sec-WebSocket-Extensions list. In an offer the client may mention its
// window without giving a size.
func parseExtension(element string, offer bool) (p deflateParams, err error) {
	parts := strings.Split(strings.ToLower(element), ";")
	if name := strings.TrimSpace(parts[0]); name != deflateName {
		return p, fmt.Errorf("the extension %q is not known", name)
	}
	for _, part := range parts[1:] {
		name, value, hasValue := strings.Cut(part, "=")
		name, value = strings.TrimSpace(name), strings.Trim(value, " \t\"")
		if offer && name == "client_max_window_bits" && !hasValue {
			value = strconv.Itoa(mostWindowBits)
		}
		side, setting, _ := strings.Cut(name, "_")
		d := map[string]*direction{"server": &p.server, "client": &p.client}[side]
		bits, _ := strconv.Atoi(value)
		switch {
		case d != nil && setting == "no_context_takeover" && !hasValue && !d.noContextTakeover:
			d.noContextTakeover = true
		case d != nil && setting == "max_window_bits" && d.windowBits == 0 &&
			bits >= fewestWindowBits && bits <= mostWindowBits && value == strconv.Itoa(bits):
			d.windowBits = bits
		default:
			return p, fmt.Errorf("%s cannot have the parameter %q", deflateName, strings.TrimSpace(part))
		}
	}
	return p, nil
}

func (p deflateParams) String() string {
	return deflateName + p.server.format("server") + p.client.format("client")
}

func (d direction) format(side string) (params string) {
	if d.noContextTakeover {
		params = "; " + side + "_no_context_takeover"
	}
	if d.windowBits != 0 {
		params += "; " + side + "_max_window_bits=" + strconv.Itoa(d.windowBits)
	}
	return params
}

// acceptDeflate returns a server's answer to the first offer that is valid.
func acceptDeflate(offers []string, cfg *Config) (answer deflateParams, ok bool) {
	for _, offer := range offers {
		if answer, err := parseExtension(offer, true); err == nil {
			answer.client.windowBits = 0 // any fits in ours
			if !cfg.ContextTakeover {
				answer.server.noContextTakeover, answer.client.noContextTakeover = true, true
			}
			return answer, true
		}
	}
	return answer, false
}

// deflateOffer is what a client asks for, if anything. Without context it would rather keep none of the
// server's either, but a server may turn that down, so a plain offer follows.
func deflateOffer(cfg *Config) string {
	const anyWindow = "; client_max_window_bits"
	if !cfg.Compress {
		return ""
	}
	if cfg.ContextTakeover {
		return deflateName + anyWindow
	}
	forget := direction{noContextTakeover: true}
	return deflateParams{forget, forget}.String() + anyWindow + ", " + deflateName + anyWindow
}

// newCompression starts what was agreed for the messages that we send, and for the peer's.
func newCompression(ours, theirs direction, cfg *Config) *compression {
	z := &compression{window: largestWindow, peerKeepsContext: !theirs.noContextTakeover}
	if ours.windowBits != 0 {
		z.window = 1 << ours.windowBits
	}
	// Package flate has one size of window, so in a smaller one each message stands alone.
	z.keepsContext = cfg.ContextTakeover && !ours.noContextTakeover && z.window == largestWindow
	return z
}
