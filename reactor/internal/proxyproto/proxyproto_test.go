package proxyproto

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func between(source, destination string) Header {
	return Header{netip.MustParseAddrPort(source), netip.MustParseAddrPort(destination)}
}

func version2(command, protocol byte, rest string) string {
	return binarySignature + string([]byte{command, protocol, byte(len(rest) >> 8), byte(len(rest))}) + rest
}

func packed(ip string) string { return string(netip.MustParseAddr(ip).AsSlice()) }

var (
	addresses4 = packed("192.0.2.1") + packed("198.51.100.2") + "\x30\x39\x01\xbb"
	addresses6 = packed("2001:db8::1") + packed("::ffff:198.51.100.2") + "\x30\x39\x01\xbb"

	valid = map[string]Header{
		"PROXY TCP4 192.0.2.1 198.51.100.2 12345 443\r\n":        between("192.0.2.1:12345", "198.51.100.2:443"),
		"PROXY TCP6 2001:DB8::1 ::ffff:198.51.100.2 0 65535\r\n": between("[2001:db8::1]:0", "198.51.100.2:65535"),
		"PROXY UNKNOWN\r\n": {},
		"PROXY UNKNOWN " + strings.Repeat("f", 91) + "\r\n": {},

		version2(0x21, 0x11, addresses4):                  between("192.0.2.1:12345", "198.51.100.2:443"),
		version2(0x21, 0x11, addresses4+"\x01\x00\x02h2"): between("192.0.2.1:12345", "198.51.100.2:443"),
		version2(0x21, 0x21, addresses6):                  between("[2001:db8::1]:12345", "198.51.100.2:443"),
		version2(0x20, 0x00, ""):                          {},
		version2(0x20, 0xff, addresses4):                  {},
		version2(0x21, 0x00, ""):                          {},
		version2(0x21, 0x12, addresses4):                  {},
		version2(0x21, 0x31, strings.Repeat("\x00", 216)): {},
	}

	invalid = map[string]string{
		"GET":                                               "does not begin",
		"\x16":                                              "does not begin",
		"proxy TCP4":                                        "does not begin",
		"\r\n\r\nG":                                         "does not begin",
		"PROXY UNKNOWN\n":                                   "CRLF",
		"PROXY \n":                                          "CRLF",
		"PROXY \r\n":                                        "two ports",
		"PROXY TCP4 192.0.2.1\r\n":                          "two ports",
		"PROXY UDP4 1.1.1.1 2.2.2.2 1 2\r\n":                "two ports",
		"PROXY TCP4 ::1 ::1 1 2\r\n":                        "two ports",
		"PROXY TCP6 1.1.1.1 ::1 1 2\r\n":                    "two ports",
		"PROXY TCP6 ::1%\x1b[2J ::1 1 2\r\n":                `::1%\x1b[2J`,
		"PROXY TCP4 1.1.1.01 2.2.2.2 1 2\r\n":               "two ports",
		"PROXY TCP4 1.1.1.1 2.2.2.2 01 2\r\n":               "two ports",
		"PROXY TCP4 1.1.1.1 2.2.2.2 +1 2\r\n":               "two ports",
		"PROXY TCP4 1.1.1.1 2.2.2.2 1 65536\r\n":            "two ports",
		"PROXY TCP4 1.1.1.1 2.2.2.2 1 \r\n":                 "two ports",
		"PROXY TCP4 1.1.1.1 2.2.2.2 1 2 \r\n":               "two ports",
		"PROXY UNKNOWN " + strings.Repeat("f", 92) + "\r\n": "longer than 107",

		version2(0x11, 0x11, addresses4):      "version and command 0x11",
		version2(0x22, 0x11, addresses4):      "version and command 0x22",
		version2(0x21, 0x41, addresses4):      "family and transport 0x41",
		version2(0x21, 0x13, addresses4):      "family and transport 0x13",
		version2(0x21, 0x11, addresses4[:11]): "too few",
		version2(0x21, 0x21, addresses6[:35]): "too few",
	}
)

func TestHeaderEndsWhereTheClientsBytesBegin(t *testing.T) {
	for text, want := range valid {
		got, size, err := Parse([]byte(text + "GET / HTTP/1.1\r\n"))
		require.NoError(t, err, "%q", text)
		assert.Equal(t, want, got, "%q", text)
		assert.Equal(t, len(text), size, "%q", text)
	}
}

func TestLongestHeaderHasMaxSize(t *testing.T) {
	_, size, err := Parse([]byte(version2(0x21, 0x11, addresses4+strings.Repeat("\x00", 65535-12))))
	require.NoError(t, err)
	assert.Equal(t, MaxSize, size)
}

func TestErrorNamesTheFault(t *testing.T) {
	for text, cause := range invalid {
		_, _, err := Parse([]byte(text))
		assert.ErrorContains(t, err, cause, "%q", text)
	}
}

// FuzzParse checks that the outcome does not depend on how the bytes are split into reads.
func FuzzParse(f *testing.F) {
	for text := range valid {
		f.Add([]byte(text + "more"))
	}
	for text := range invalid {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, p []byte) {
		whole, size, err := Parse(p)
		require.LessOrEqual(t, size, min(len(p), MaxSize))
		require.Equal(t, whole.Source.IsValid(), whole.Destination.IsValid())
		require.Empty(t, whole.Source.Addr().Zone())
		for n := range min(len(p), 300) {
			part, partSize, partErr := Parse(p[:n:n])
			switch {
			case partErr != nil:
				require.Error(t, err)
			case n < size || size == 0:
				require.Zero(t, partSize)
			default:
				require.Equal(t, whole, part)
				require.Equal(t, size, partSize)
			}
		}
	})
}
