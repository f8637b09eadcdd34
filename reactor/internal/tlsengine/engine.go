// Package tlsengine runs an unmodified crypto/tls on bytes that the caller moves, so that an
// established session needs neither a socket nor a goroutine.
package tlsengine

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
)

// MaxPlaintext is the most that one record decrypts to.
const MaxPlaintext = 16 << 10

// An Engine is one TLS session. It belongs to one goroutine at a time.
type Engine struct {
	conn      *tls.Conn
	transport transport
	client    bool
}

// New returns a session that has yet to shake hands. The addresses are for config's callbacks.
func New(config *tls.Config, client bool, local, remote net.Addr) *Engine {
	e := &Engine{transport: transport{local: local, remote: remote}, client: client}
	if client {
		e.conn = tls.Client(&e.transport, config)
	} else {
		e.conn = tls.Server(&e.transport, config)
	}
	return e
}

// Establish ends the handshake. From now on records go to wire, which must accept them all.
func (e *Engine) Establish(wire io.Writer) {
	remote := e.transport.remote
	e.transport = transport{out: wire, largest: e.transport.largest}
	if e.client {
		e.transport.remote = remote // the key of the session cache, if there is no server name
	}
}

// State describes an established session.
func (e *Engine) State() tls.ConnectionState { return e.conn.ConnectionState() }

// LargestRecord returns the size of the largest record received, for which crypto/tls keeps a buffer.
func (e *Engine) LargestRecord() int { return e.transport.largest }

// Decrypt turns the whole records at the front of src into plaintext in dst, for as long as dst has
// room for another. It may write to the wire. The error is io.EOF if the peer sent close_notify.
func (e *Engine) Decrypt(dst, src []byte) (written, consumed int, err error) {
	e.transport.in = src
	for err == nil && len(dst)-written >= MaxPlaintext && e.transport.readable() {
		var n int
		n, err = e.conn.Read(dst[written:])
		written += n
	}
	consumed = len(src) - len(e.transport.in)
	e.transport.in = nil
	if err != nil && errors.Is(err, errStarved) {
		err = nil
	}
	return written, consumed, err
}

// Encrypt writes p to the wire as records.
func (e *Engine) Encrypt(p []byte) error {
	_, err := e.conn.Write(p)
	return err
}

// CloseNotify writes the alert that ends our direction of the session.
func (e *Engine) CloseNotify() error { return e.conn.CloseWrite() }
