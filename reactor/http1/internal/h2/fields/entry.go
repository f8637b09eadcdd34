package fields

import (
	"bytes"

	"golang.org/x/net/http2/hpack"
)

// A block is a list of entries (RFC 7541, section 6, which calls them representations). Package hpack does not say
// where an entry ends, nor whether it changed the dynamic table. A cache must know both, so this file finds out.

// The first byte of an entry says which kind it is.
const indexedBit, insertedBit = 0x80, 0x40

func isIndexed(first byte) bool  { return first&indexedBit != 0 }
func isInserted(first byte) bool { return first&(indexedBit|insertedBit) == insertedBit }
func isResize(first byte) bool   { return first&0xe0 == 0x20 }

// isLiteralPath reports whether an entry is a :path that stays out of the table. The static table has that name twice.
func isLiteralPath(first byte) bool { return first&^0x11 == pathIndex }

// Places in the static table, and the first one after it.
const (
	pathIndex         = 4
	lengthIndex       = 28
	firstDynamicIndex = 62
)

// layoutOf returns how many bits of an entry's first byte belong to its number, and how many texts follow that
// unless it is 0.
func layoutOf(first byte) (bits, texts int) {
	switch {
	case isIndexed(first):
		return 7, 0
	case isInserted(first):
		return 6, 1
	case isResize(first):
		return 5, 0
	}
	return 4, 1
}

// numberOf returns the index of a whole entry, or the size that it gives the table.
func numberOf(entry []byte) uint64 {
	bits, _ := layoutOf(entry[0])
	n, _, _ := cutInteger(entry, bits)
	return n
}

// cutEntry splits the first entry off a block that is not empty. It fails if the entry is incomplete.
func cutEntry(block []byte) (entry, rest []byte, ok bool) {
	bits, texts := layoutOf(block[0])
	index, rest, ok := cutInteger(block, bits)
	if index == 0 {
		texts *= 2 // The name is spelled out too.
	}
	for ; ok && texts > 0; texts-- {
		_, rest, ok = cutText(rest)
	}
	return block[:len(block)-len(rest)], rest, ok
}

// cutInteger reads a number that begins in the low bits of p's first byte.
func cutInteger(p []byte, bits int) (n uint64, rest []byte, ok bool) {
	if len(p) == 0 {
		return 0, nil, false
	}
	mask := uint64(1)<<bits - 1
	n = uint64(p[0]) & mask
	if n < mask {
		return n, p[1:], true
	}
	for i := 1; i < min(len(p), 9); i++ {
		n += uint64(p[i]&0x7f) << (7 * (i - 1))
		if p[i] < 0x80 {
			return n, p[i+1:], true
		}
	}
	return 0, nil, false
}

// cutText splits a string literal off p. The text may be in Huffman's code.
func cutText(p []byte) (text, rest []byte, ok bool) {
	size, rest, ok := cutInteger(p, 7)
	if !ok || size > uint64(len(rest)) {
		return nil, nil, false
	}
	return rest[:size], rest[size:], true
}

// decodeText writes the content of a whole string literal to dst.
func decodeText(dst *bytes.Buffer, literal []byte) (err error) {
	text, _, _ := cutText(literal)
	if literal[0]&0x80 == 0 {
		_, err = dst.Write(text)
	} else {
		_, err = hpack.HuffmanDecode(dst, text)
	}
	return err
}

// appendLiteral adds an entry that stays out of the dynamic table, and takes its name from the static one.
func appendLiteral(dst []byte, nameIndex int, value []byte) []byte {
	return appendText(appendInteger(dst, 0, nameIndex, 4), value)
}

func appendText(dst, text []byte) []byte { return append(appendInteger(dst, 0, len(text), 7), text...) }

// appendInteger adds a number that begins in the low bits of a byte whose other bits are high.
func appendInteger(dst []byte, high byte, n, bits int) []byte {
	mask := 1<<bits - 1
	if n < mask {
		return append(dst, high|byte(n))
	}
	dst = append(dst, high|byte(mask))
	for n -= mask; n >= 0x80; n >>= 7 {
		dst = append(dst, byte(n)|0x80)
	}
	return append(dst, byte(n))
}
