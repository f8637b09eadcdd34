// Package fields turns HTTP/2's field blocks into heads and trailers, and back. Package hpack does the compression.
// This package applies the rules for what a message may hold (RFC 9113, section 8), and remembers recent blocks,
// since most of a connection's messages differ only in their path or length.
package fields
