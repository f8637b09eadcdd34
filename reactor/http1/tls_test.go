package http1

import (
	"bufio"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/h1/httpwire"
)

// tlsPair returns matching configs for the host "a".
func tlsPair(t *testing.T) (server, client *tls.Config) {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{DNSNames: []string{"a"}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	cert, err := x509.ParseCertificate(der)
	require.NoError(t, err)
	roots := x509.NewCertPool()
	roots.AddCert(cert)
	server = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}}
	return server, &tls.Config{RootCAs: roots, ServerName: "a"}
}

// serveTLS returns a function that dials the server, and gives the TLS end to write to.
func (s *rig) serveTLS(h Handler, cfg *Config) func() (*client, *tls.Conn) {
	server, trusting := tlsPair(s.t)
	s.serveOn(h, cfg, &reactor.ListenConfig{ConnConfig: reactor.ConnConfig{TLS: server}})
	return func() (*client, *tls.Conn) {
		c := s.dial()
		secured := tls.Client(c.Conn, trusting)
		c.in = bufio.NewReader(secured)
		return c, secured
	}
}

func TestTLSChangesNoReply(t *testing.T) {
	want, _ := converse(t, nil, conversation)
	simulate(t, func(t *testing.T, s *rig) {
		c, secured := s.serveTLS(s.describe, &Config{StreamBody: wantsPieces})()
		_, err := io.WriteString(secured, conversation)
		require.NoError(t, err)
		assert.Equal(t, want, c.rest())
	})
}

func TestTLSTellsAClosedClientFromAHalfClosedOne(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		dial := s.serveTLS(s.routes, nil)
		c, secured := dial()
		fmt.Fprint(secured, get("/ms/5000"))
		require.NoError(t, secured.CloseWrite())
		c.ok("/ms/5000")
		c.closed()

		_, secured = dial()
		fmt.Fprint(secured, get("/hold"))
		pass(time.Second)
		require.NoError(t, secured.Close())
		pass(time.Second)
		require.Len(t, s.aborts, 1)
		assert.ErrorIs(t, s.aborts[0], ErrClientGone)
	})
}

func TestTLSRefusalReachesAClientThatSendsFirst(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		c, secured := s.serveTLS(s.routes, &Config{MaxBody: 1})()
		_, err := io.WriteString(secured, post("/", pattern(1<<20)))
		require.NoError(t, err)
		c.refused(httpwire.ErrBodySize.Refusal())
	})
}

func TestAdaptedRequestHasItsTLSState(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		c, secured := s.serveTLS(Adapt(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprint(w, r.TLS.ServerName)
		}), nil), nil)()
		fmt.Fprint(secured, get("/"))
		c.ok("a")
	})
}
