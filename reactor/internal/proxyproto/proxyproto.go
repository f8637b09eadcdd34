// Package proxyproto parses the header by which a load balancer tells a server whose connection it relays:
// versions 1 and 2 of HAProxy's PROXY protocol.
package proxyproto

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
)

const (
	textSignature = "PROXY "
	maxTextSize   = 107

	binarySignature = "\r\n\r\n\x00\r\nQUIT\n"
	// binaryFixedSize covers the signature, the version and command, the family and transport, and the length.
	binaryFixedSize = len(binarySignature) + 4

	// MaxSize is the size of the longest header.
	MaxSize = binaryFixedSize + 1<<16 - 1
)

// A Header names the two ends of the connection that the balancer accepted. Both are invalid if the balancer
// speaks for itself, as in a health check, or if they are not those of TCP.
type Header struct {
	Source, Destination netip.AddrPort
}

var errMissing = errors.New("the connection does not begin with one")

// Parse reads the header at the start of p, and returns its size. That is zero, with no error,
// if p holds only the beginning of one. What cannot become a header is an error as early as possible.
func Parse(p []byte) (h Header, size int, err error) {
	switch {
	case mayBeginWith(p, textSignature):
		return parseText(p)
	case mayBeginWith(p, binarySignature):
		return parseBinary(p)
	}
	return Header{}, 0, errMissing
}

func mayBeginWith(p []byte, signature string) bool {
	n := min(len(p), len(signature))
	return string(p[:n]) == signature[:n]
}

func parseText(p []byte) (Header, int, error) {
	size := bytes.IndexByte(p[:min(len(p), maxTextSize)], '\n') + 1
	switch {
	case size == 0 && len(p) >= maxTextSize:
		return Header{}, 0, fmt.Errorf("the line is longer than %d bytes", maxTextSize)
	case size == 0:
		return Header{}, 0, nil
	case p[size-2] != '\r':
		return Header{}, 0, errors.New("the line ends in LF alone, and must end in CRLF")
	}
	line := string(p[:size-2])
	words := strings.Split(line, " ")[1:]
	if words[0] == "UNKNOWN" {
		return Header{}, size, nil
	}
	if len(words) == 5 {
		h := Header{textAddress(words[0], words[1], words[3]), textAddress(words[0], words[2], words[4])}
		if h.Source.IsValid() && h.Destination.IsValid() {
			return h, size, nil
		}
	}
	return Header{}, 0, fmt.Errorf("%q is not PROXY, TCP4 or TCP6, two such addresses and two ports", line)
}

// textAddress returns an invalid address for anything outside the grammar.
func textAddress(protocol, host, port string) netip.AddrPort {
	ip, _ := netip.ParseAddr(host)
	number, err := strconv.ParseUint(port, 10, 16)
	ofProtocol := protocol == "TCP4" && ip.Is4() || protocol == "TCP6" && ip.Is6() && ip.Zone() == ""
	if !ofProtocol || err != nil || port[0] == '0' && port != "0" {
		return netip.AddrPort{}
	}
	return netip.AddrPortFrom(ip.Unmap(), uint16(number))
}

// The bytes that follow the binary signature.
const (
	commandLocal = 0x20
	commandProxy = 0x21

	tcpOverIPv4   = 0x11
	tcpOverIPv6   = 0x21
	lastFamily    = 3 // Unix
	lastTransport = 2 // datagrams
)

// parseBinary skips the optional fields that may follow the addresses.
func parseBinary(p []byte) (Header, int, error) {
	if len(p) < binaryFixedSize {
		return Header{}, 0, nil
	}
	fixed := p[len(binarySignature):]
	command, protocol, length := fixed[0], fixed[1], int(binary.BigEndian.Uint16(fixed[2:]))
	ipSize := 0
	switch {
	case command == commandLocal:
	case command != commandProxy:
		return Header{}, 0, fmt.Errorf("the version and command %#02x are unknown", command)
	case protocol>>4 > lastFamily || protocol&0xf > lastTransport:
		return Header{}, 0, fmt.Errorf("the family and transport %#02x are unknown", protocol)
	case protocol == tcpOverIPv4:
		ipSize = 4
	case protocol == tcpOverIPv6:
		ipSize = 16
	}
	size := binaryFixedSize + length
	switch {
	case ipSize > 0 && length < 2*(ipSize+2):
		return Header{}, 0, fmt.Errorf("%d bytes are too few for the addresses", length)
	case len(p) < size:
		return Header{}, 0, nil
	case ipSize == 0:
		return Header{}, size, nil
	}
	ips, ports := p[binaryFixedSize:], p[binaryFixedSize+2*ipSize:]
	return Header{binaryAddress(ips[:ipSize], ports), binaryAddress(ips[ipSize:2*ipSize], ports[2:])}, size, nil
}

func binaryAddress(ip, port []byte) netip.AddrPort {
	addr, _ := netip.AddrFromSlice(ip)
	return netip.AddrPortFrom(addr.Unmap(), binary.BigEndian.Uint16(port))
}
