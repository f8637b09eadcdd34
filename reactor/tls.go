package reactor

import (
	"cmp"
	"crypto/tls"
	"errors"
	"net"

	"github.com/evloop/evloop/reactor/internal/flow"
)

// StartTLS secures a connection that is open, as STARTTLS does: as the server if it was accepted,
// and as the client if it was dialed. What was written before the call goes out in the clear, and what is
// written after it, encrypted. Input that the handler has not consumed is taken for the start of the
// handshake, so nothing that arrived in the clear can pass for a secured command.
//
// secured, which may be nil, runs when the handshake has succeeded. A failure reaches OnClose instead.
func (c *Conn) StartTLS(config *tls.Config, secured func()) error {
	c.loop.check("Conn.StartTLS")
	err := checkTLS(config, c.dialed)
	switch {
	case config == nil:
		err = errors.New("tls: the Config is nil")
	case !c.writable() || c.in.End() != flow.NotEnded:
		err = net.ErrClosed
	case c.layer() != nil || c.config.TLS != nil:
		err = errors.New("tls: the connection has TLS already")
	case c.state == connecting:
		err = errors.New("tls: the connection is not open yet; use ConnConfig.TLS")
	}
	if err == nil && c.out.NextFile() != nil {
		err = errors.New("tls: a file is still being sent in the clear")
	}
	if err != nil {
		return c.opError("starttls", err)
	}
	if c.dialed {
		config = c.withServerName(config)
	}
	c.beginHandshake(config, secured)
	return nil
}

// TLSState describes the connection's TLS session. It returns false until a handshake has succeeded.
func (c *Conn) TLSState() (state tls.ConnectionState, ok bool) {
	c.loop.check("Conn.TLSState")
	if s, _ := c.layer().(*session); s != nil && s.established {
		return s.engine.State(), true
	}
	return state, false
}

// withServerName fills in the host that was dialed, without touching the caller's config.
func (c *Conn) withServerName(config *tls.Config) *tls.Config {
	if config.ServerName == "" && c.host != "" {
		config = config.Clone()
		config.ServerName = c.host
	}
	return config
}

// beginTLS starts the handshake that the connection's config asks for.
func (c *Conn) beginTLS() {
	config := c.config.TLS
	defer func() {
		if recovered := recover(); recovered != nil {
			c.crashed(recovered)
		}
	}()
	c.beginHandshake(cmp.Or(c.handler.ConfigureTLS(config), config), nil)
}

// checkTLS finds, before any peer does, what would make every handshake fail.
func checkTLS(config *tls.Config, client bool) error {
	switch {
	case config == nil:
		return nil
	case config.Renegotiation != tls.RenegotiateNever:
		return errors.New("tls: renegotiation is not supported; leave Config.Renegotiation unset")
	case !client && len(config.Certificates) == 0 && config.GetCertificate == nil && config.GetConfigForClient == nil:
		return errors.New("tls: a server's Config needs Certificates, GetCertificate or GetConfigForClient")
	}
	return nil
}
