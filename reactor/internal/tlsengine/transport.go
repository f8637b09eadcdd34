package tlsengine

import (
	"encoding/binary"
	"io"
	"net"
	"time"
)

const (
	recordHeaderSize = 5
	maxCiphertext    = MaxPlaintext + 2048

	firstRecordType = 20 // change_cipher_spec
	lastRecordType  = 23 // application_data
)

// HasRecord reports whether data begins with something for the engine to act on.
func HasRecord(data []byte) bool { return recordSize(data) > 0 }

// recordSize returns the size of the first record, or 0 if it is incomplete. A header that is not
// TLS counts as a record, so that crypto/tls refuses it without waiting for the length that it claims.
func recordSize(data []byte) int {
	if len(data) < recordHeaderSize {
		return 0
	}
	length := int(binary.BigEndian.Uint16(data[3:]))
	switch {
	case data[0] < firstRecordType || data[0] > lastRecordType || length > maxCiphertext:
		return recordHeaderSize
	case len(data) < recordHeaderSize+length:
		return 0
	}
	return recordHeaderSize + length
}

// transport is the net.Conn under a tls.Conn. It hands over one whole record at a time, because
// the input buffer of a tls.Conn never shrinks, and so that no input hides in there.
type transport struct {
	in         []byte
	recordLeft int // how much of in belongs to the record being read
	largest    int // of the records so far
	out        io.Writer

	// During the handshake only.
	await         func() bool // suspends until in has grown; false if it never will
	local, remote net.Addr
}

func (t *transport) readable() bool { return t.recordLeft > 0 || HasRecord(t.in) }

func (t *transport) Read(p []byte) (int, error) {
	for !t.readable() {
		if t.await == nil {
			return 0, errStarved
		}
		if !t.await() {
			return 0, net.ErrClosed
		}
	}
	if t.recordLeft == 0 {
		t.recordLeft = recordSize(t.in)
		t.largest = max(t.largest, t.recordLeft)
	}
	n := copy(p, t.in[:t.recordLeft])
	t.in, t.recordLeft = t.in[n:], t.recordLeft-n
	return n, nil
}

func (t *transport) Write(p []byte) (int, error) { return t.out.Write(p) }

func (t *transport) LocalAddr() net.Addr  { return t.local }
func (t *transport) RemoteAddr() net.Addr { return t.remote }

func (*transport) Close() error                     { return nil }
func (*transport) SetDeadline(time.Time) error      { return nil }
func (*transport) SetReadDeadline(time.Time) error  { return nil }
func (*transport) SetWriteDeadline(time.Time) error { return nil }

// errStarved is temporary, which is what lets tls.Conn.Read be called again. Go does not
// promise that, so a test splits a session at every byte.
var errStarved net.Error = starvedError{}

type starvedError struct{}

func (starvedError) Error() string   { return "no whole TLS record has arrived" }
func (starvedError) Timeout() bool   { return false }
func (starvedError) Temporary() bool { return true }
