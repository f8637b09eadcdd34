package httpwire

import (
	"math"
)

// Classes of bytes, from the grammars of RFC 9110 and RFC 3986.
const (
	tokenByte = 1 << iota // in a method or a field name
	valueByte             // in a field value
	queryByte             // in a request target
	pathByte              // in a request target, with no special meaning
	hostByte              // in a registered name
)

var classes = classify()

func classify() (table [256]uint8) {
	mark := func(class uint8, members string) {
		for _, b := range []byte(members) {
			table[b] |= class
		}
	}
	for b := '!'; b <= '~'; b++ {
		table[b] = valueByte | queryByte | pathByte
	}
	for b := 0x80; b <= 0xff; b++ {
		table[b] = valueByte | queryByte | pathByte // Clients send UTF-8 unescaped.
	}
	table['#'] = valueByte
	table['?'] &^= pathByte
	table['%'] &^= pathByte
	mark(valueByte, " \t")
	mark(tokenByte|hostByte, "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ!$%&'*+-._~")
	mark(tokenByte, "#^`|")
	// A comma is legal in a name, but is how proxies join two Host fields.
	mark(hostByte, "();=")
	return table
}

// Text is bytes in either of their forms.
type Text interface{ ~string | ~[]byte }

// skip returns the first index from i on whose byte is outside class, or len(s).
func skip[T Text](s T, i int, class uint8) int {
	for i < len(s) && classes[s[i]]&class != 0 {
		i++
	}
	return i
}

// IsToken reports whether s can be a method or the name of a field.
func IsToken(s string) bool { return s != "" && skip(s, 0, tokenByte) == len(s) }

// skipValue is skip for valueByte, but faster.
func skipValue(p []byte, i int) int {
	for i = nextControl(p, i); i < len(p) && p[i] == '\t'; {
		i = nextControl(p, i+1)
	}
	return i
}

func skipDigits(p []byte, i int) int {
	for i < len(p) && isDigit(p[i]) {
		i++
	}
	return i
}

func hasPrefix(p []byte, prefix string) bool {
	return len(p) >= len(prefix) && string(p[:len(prefix)]) == prefix
}

func isBlank(b byte) bool { return b == ' ' || b == '\t' }

func isDigit(b byte) bool { return b-'0' < 10 }

func skipBlanks(p []byte) []byte {
	for len(p) > 0 && isBlank(p[0]) {
		p = p[1:]
	}
	return p
}

// TrimBlanks takes the spaces and tabs off both ends of p.
func TrimBlanks(p []byte) []byte {
	for len(p) > 0 && isBlank(p[len(p)-1]) {
		p = p[:len(p)-1]
	}
	return skipBlanks(p)
}

// EqualFold ignores ASCII case only. Unicode folding would take the Kelvin sign
// for the k of "chunked", which no proxy does.
func EqualFold[T Text](a T, b string) bool {
	if len(a) != len(b) {
		return false
	}
	for i := range len(b) {
		if a[i] != b[i] && (a[i]^b[i] != 0x20 || (a[i]|0x20)-'a' >= 26) {
			return false
		}
	}
	return true
}

// unhex returns the value of a hexadecimal digit, or -1.
func unhex(b byte) int {
	switch lower := b | 0x20; {
	case isDigit(b):
		return int(b - '0')
	case lower >= 'a' && lower <= 'f':
		return int(lower-'a') + 10
	}
	return -1
}

// ParseLength reads a decimal number that has no sign and fits an int64.
func ParseLength[T Text](s T) (n int64, ok bool) {
	for i := range len(s) {
		digit := int64(s[i] - '0')
		if digit > 9 || n > (math.MaxInt64-digit)/10 {
			return 0, false
		}
		n = n*10 + digit
	}
	return n, len(s) > 0
}
