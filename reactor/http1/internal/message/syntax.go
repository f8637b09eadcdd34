package message

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// Classes of bytes, from the grammars of RFC 9110 and RFC 3986.
const (
	TokenByte = 1 << iota // in a method or a field name
	ValueByte             // in a field value
	QueryByte             // in a request target
	PathByte              // in a request target, with no special meaning
	HostByte              // in a registered name
)

var classes = classify()

func classify() (table [256]uint8) {
	mark := func(class uint8, members string) {
		for _, b := range []byte(members) {
			table[b] |= class
		}
	}
	for b := '!'; b <= '~'; b++ {
		table[b] = ValueByte | QueryByte | PathByte
	}
	for b := 0x80; b <= 0xff; b++ {
		table[b] = ValueByte | QueryByte | PathByte // Clients send UTF-8 unescaped.
	}
	table['#'] = ValueByte
	table['?'] &^= PathByte
	table['%'] &^= PathByte
	mark(ValueByte, " \t")
	mark(TokenByte|HostByte, "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ!$%&'*+-._~")
	mark(TokenByte, "#^`|")
	// A comma is legal in a name, but is how proxies join two Host fields.
	mark(HostByte, "();=")
	return table
}

// Text is bytes in either of their forms.
type Text interface{ ~string | ~[]byte }

// Skip returns the first index from i on whose byte is outside class, or len(s).
func Skip[T Text](s T, i int, class uint8) int {
	for uint(i) < uint(len(s)) && classes[s[i]]&class != 0 { // Comparing without a sign spares a bounds check.
		i++
	}
	return i
}

// IsToken reports whether s can be a method or the name of a field.
func IsToken[T Text](s T) bool { return len(s) > 0 && Skip(s, 0, TokenByte) == len(s) }

// SkipValue is Skip for ValueByte, but faster.
func SkipValue(p []byte, i int) int {
	for i = NextControl(p, i); i < len(p) && p[i] == '\t'; {
		i = NextControl(p, i+1)
	}
	return i
}

// SkipDigits returns the first index from i on whose byte is not a digit, or len(p).
func SkipDigits(p []byte, i int) int {
	for uint(i) < uint(len(p)) && IsDigit(p[i]) {
		i++
	}
	return i
}

// IsBlank reports whether b is a space or a tab.
func IsBlank(b byte) bool { return b == ' ' || b == '\t' }

// IsDigit reports whether b is a decimal digit.
func IsDigit(b byte) bool { return b-'0' < 10 }

// SkipBlanks takes the spaces and tabs off the start of p.
func SkipBlanks(p []byte) []byte {
	for len(p) > 0 && IsBlank(p[0]) {
		p = p[1:]
	}
	return p
}

// TrimBlanks takes the spaces and tabs off both ends of p.
func TrimBlanks(p []byte) []byte {
	for len(p) > 0 && IsBlank(p[len(p)-1]) {
		p = p[:len(p)-1]
	}
	return SkipBlanks(p)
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

// Unhex returns the value of a hexadecimal digit, or -1.
func Unhex(b byte) int {
	switch lower := b | 0x20; {
	case IsDigit(b):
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

const (
	ones  = 0x0101010101010101 // the lowest bit of each byte of a word
	highs = 0x8080808080808080 // and the top bit
)

// NextControl returns the index of the first control character from i on, or len(p).
// It looks at sixteen bytes at a time, since values make up most of a request.
func NextControl(p []byte, i int) int {
	for rest := p[i:]; len(rest) >= 16; rest = rest[16:] {
		low, high := controlsIn(binary.LittleEndian.Uint64(rest)), controlsIn(binary.LittleEndian.Uint64(rest[8:]))
		if low|high != 0 {
			if low != 0 {
				return i + bits.TrailingZeros64(low)/8
			}
			return i + 8 + bits.TrailingZeros64(high)/8
		}
		i += 16
	}
	for i < len(p) && p[i] >= ' ' && p[i] != 0x7f {
		i++
	}
	return i
}

// controlsIn sets the top bit of each byte that is below a space, or is DEL. Adding
// one within seven bits turns DEL into 0, and so one comparison finds both.
func controlsIn(word uint64) uint64 {
	next := (word&^highs + ones) | highs
	return ^(next - ones*(' '+1) | word) & highs
}
