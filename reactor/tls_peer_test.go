package reactor_test

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
)

func TestWrongProtocolOnATLSPortIsToldWhatIsWrong(t *testing.T) {
	for sent, want := range map[string]string{
		"GET / HTTP/1.1\r\nHost: a\r\n\r\n":    "use https://",
		"DELETE / HTTP/1.0\n\n":                "use https://",
		"PROXY TCP4 10.0.0.1 10.0.0.2 1 2\r\n": "PROXY protocol header",
		"\r\n\r\n\x00\r\nQUIT\n":               "PROXY protocol header",
	} {
		onVirtualTime(t, func(t *testing.T, r *rig) {
			server, _ := tlsConfigs(t, tls.VersionTLS13)
			client := r.pair(new(probe), withTLS(server))
			r.send(client, sent)
			got, err := r.readAll(client)
			require.NoError(t, err)
			head, body, _ := strings.Cut(got, "\r\n\r\n")
			assert.Contains(t, head, "HTTP/1.1 400 ")
			assert.Contains(t, head, fmt.Sprintf("Content-Length: %d\r\n", len(body)))
			assert.Contains(t, body, want)
		})
	}
}

// A recordSealer encrypts as a TLS 1.3 client with AES-128-GCM does (RFC 8446, sections 5.2 and 7),
// since crypto/tls has no way to ask for a key update.
type recordSealer struct {
	t      *testing.T
	secret []byte
	count  byte
}

func (s *recordSealer) Write(keyLog []byte) (int, error) {
	if words := strings.Fields(string(keyLog)); words[0] == "CLIENT_TRAFFIC_SECRET_0" {
		s.secret, _ = hex.DecodeString(words[2])
	}
	return len(keyLog), nil
}

func (s *recordSealer) derive(label string, size byte) []byte {
	label = "tls13 " + label
	key, err := hkdf.Expand(sha256.New, s.secret, string([]byte{0, size, byte(len(label))})+label+"\x00", int(size))
	require.NoError(s.t, err)
	return key
}

func (s *recordSealer) seal(content string, kind byte) []byte {
	block, err := aes.NewCipher(s.derive("key", 16))
	require.NoError(s.t, err)
	gcm, err := cipher.NewGCM(block)
	require.NoError(s.t, err)
	nonce := s.derive("iv", 12)
	nonce[11] ^= s.count
	s.count++
	header := []byte{23, 3, 3, 0, byte(len(content) + 1 + gcm.Overhead())}
	return append(header, gcm.Seal(nil, nonce, append([]byte(content), kind), header)...)
}

// askForKeyUpdate adds a byte of data, without which crypto/tls would soon refuse more.
func (s *recordSealer) askForKeyUpdate() []byte {
	request := s.seal("\x18\x00\x00\x01\x01", 22)
	s.secret, s.count = s.derive("traffic upd", 32), 0
	return append(request, s.seal("x", 23)...)
}

func TestRepliesToKeyUpdatesThatAreNeverReadStayWithinMaxQueued(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		server, config := tlsConfigs(t, tls.VersionTLS13)
		p, sealer := new(probe), &recordSealer{t: t}
		config.KeyLogWriter = sealer
		raw := r.pair(p, reactor.ConnConfig{TLS: server, MaxQueued: 1000, NoAutoPause: true})
		client := tls.Client(raw, config)
		r.shakeHands(client, p)
		if client.ConnectionState().CipherSuite != tls.TLS_AES_128_GCM_SHA256 {
			t.Skip("this processor has no AES, so another cipher was chosen")
		}
		for p.conn.Queued() == 0 { // until the kernel's buffers are full
			p.write(t, noise(500))
			r.pass(time.Second)
		}
		for range 100 {
			_, _ = raw.Write(sealer.askForKeyUpdate())
			r.pass(time.Second)
		}
		assert.NotEmpty(t, p.consumed.String())
		assert.ErrorIs(t, p.err, reactor.ErrQueueFull)
	})
}
