package http1

import (
	"bufio"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	calls "github.com/evloop/evloop/reactor/http1/internal/client"
	"github.com/evloop/evloop/reactor/reactortest"
)

// upload streams text as a user would, and counts what it has written.
func (c *caller) upload(text string, header http.Header) (call *result, written *int) {
	call, written = &result{caller: c, t: c.t}, new(int)
	c.onLoop(func() {
		call.Call = c.client.Do(c.t.Context(), ClientRequest{Method: "POST", URL: c.url, Header: header, StreamBody: true, OnDrain: func() {
			for !call.Full() && *written < len(text) {
				n, err := io.WriteString(call, text[*written:min(*written+10_000, len(text))])
				assert.NoError(c.t, err)
				*written += n
			}
			if *written == len(text) {
				call.AddTrailer("Sum", "1")
				call.End()
			}
		}}, func(reply *Reply, err error) { call.dones, call.reply, call.err = call.dones+1, reply, err })
	})
	return call, written
}

func TestAStreamedUploadGoesAtTheServersPace(t *testing.T) {
	text := pattern(1 << 20)
	withCaller(t, nil, func(t *testing.T, c *caller) {
		call, written := c.upload(text, nil)
		v := c.accept()
		assert.Less(t, *written, 300<<10)
		req, body := v.request()
		assert.True(t, text == body)
		assert.Equal(t, "1", req.Trailer.Get("Sum"))
		v.send(sizedReply("stored"))
		call.ok("stored")

		call, _ = c.upload(text, http.Header{"Content-Length": {"1048576"}})
		req, body = v.request()
		assert.True(t, text == body)
		assert.EqualValues(t, len(text), req.ContentLength)
		v.send(sizedReply("stored"))
		call.ok("stored")
	})
}

func TestAWholeBodyMayBeLargerThanTheQueue(t *testing.T) {
	text := pattern(1 << 20)
	cfg := &ClientConfig{Dial: reactor.DialConfig{ConnConfig: reactor.ConnConfig{MaxQueued: 200 << 10}}}
	withCaller(t, cfg, func(t *testing.T, c *caller) {
		call := c.do(ClientRequest{Method: "POST", URL: "/", Body: []byte(text)})
		v := c.accept()
		_, body := v.request()
		v.send(sizedReply(body))
		call.ok(text)
	})
}

func TestAStreamedBodyKeepsToItsLength(t *testing.T) {
	withCaller(t, nil, func(t *testing.T, c *caller) {
		call := c.do(ClientRequest{Method: "POST", URL: "/", StreamBody: true, Header: http.Header{"Content-Length": {"3"}}})
		v := c.accept()
		c.onLoop(func() {
			_, err := io.WriteString(call, "ab")
			assert.NoError(t, err)
			_, err = io.WriteString(call, "cd")
			assert.ErrorIs(t, err, http.ErrContentLength)
			call.End()
			_, err = io.WriteString(call, "c")
			assert.ErrorIs(t, err, net.ErrClosed)
			assert.True(t, call.Full())
		})
		assert.ErrorContains(t, call.err, "1 bytes short")
		assert.Equal(t, "reset", v.state())
	})
}

func TestAStreamThatIgnoresFullIsBounded(t *testing.T) {
	cfg := &ClientConfig{Dial: reactor.DialConfig{ConnConfig: reactor.ConnConfig{MaxQueued: 1 << 20}}}
	withCaller(t, cfg, func(t *testing.T, c *caller) {
		reactortest.Blackhole(t, "192.0.2.1")
		for _, url := range []string{"http://192.0.2.1", c.url} {
			call := c.do(ClientRequest{Method: "POST", URL: url, StreamBody: true})
			c.onLoop(func() {
				_, err := call.Write(make([]byte, 1000))
				assert.NoError(t, err)
				_, err = call.Write(make([]byte, 2<<20))
				assert.ErrorIs(t, err, reactor.ErrQueueFull)
			})
			call.fails(reactor.ErrQueueFull)
		}
	})
}

func TestAnEarlyReplyEndsTheUpload(t *testing.T) {
	withCaller(t, nil, func(t *testing.T, c *caller) {
		call, _ := c.upload(pattern(1<<20), nil)
		v := c.accept().send(replyHead(413, "Content-Length: 2"), "no")
		call.is(413, "no")
		assert.Equal(t, "reset", v.state(), "the rest of the body must not pass for the next request")

		// Closing with the upload unread is a reset, which follows the reply.
		call, _ = c.upload(pattern(1<<20), nil)
		v = c.accept()
		_, err := io.WriteString(v, replyHead(413, "Content-Length: 2")+"no")
		require.NoError(t, err)
		v.hangUp()
		call.is(413, "no")
	})
}

func TestExpectHoldsTheBodyBack(t *testing.T) {
	expect := http.Header{"Expect": {"100-Continue"}}
	withCaller(t, nil, func(t *testing.T, c *caller) {
		call, written := c.upload("abc", expect)
		v := c.accept()
		assert.Contains(t, v.head(), "\r\nExpect: 100-continue\r\n")
		assert.Zero(t, *written)
		v.send(replyHead(100))
		assert.Equal(t, 3, *written)
		c.onLoop(call.Cancel)

		call = c.do(ClientRequest{Method: "POST", URL: "/", Header: expect, Body: []byte("abc")})
		start := time.Now()
		v = c.accept().answer("/", sizedReply("late"))
		assert.Equal(t, calls.ContinueWait, time.Since(start))
		call.ok("late")

		call, written = c.upload("abc", expect)
		v.head()
		v.send(replyHead(401, "Content-Length: 2"))
		pass(2 * time.Minute)
		assert.Zero(t, *written)
		call.fails(os.ErrDeadlineExceeded)
	})
}

func TestTheTimeoutRunsOnlyAgainstAServerThatCouldAct(t *testing.T) {
	withCaller(t, nil, func(t *testing.T, c *caller) {
		call := c.do(ClientRequest{Method: "POST", URL: "/", StreamBody: true})
		c.accept()
		pass(time.Hour - time.Second)
		call.pending()
		c.onLoop(call.End)
		pass(59 * time.Second)
		call.pending()
		pass(20 * time.Second)
		call.fails(os.ErrDeadlineExceeded)

		call, _ = c.upload(pattern(1<<20), nil)
		v := c.accept()
		for range 10 {
			pass(50 * time.Second)
			readText(t, v.in, 32<<10)
		}
		call.pending()
		pass(3 * time.Minute)
		call.fails(os.ErrDeadlineExceeded)
	})
}

func TestAPausedReplyHoldsTheServerBackAndLosesNothing(t *testing.T) {
	text := pattern(1 << 20)
	withCaller(t, &ClientConfig{MaxLifetime: -1}, func(t *testing.T, c *caller) {
		var got strings.Builder
		var call *result
		call = c.do(ClientRequest{URL: "/", OnBody: func(piece []byte) {
			got.Write(piece)
			call.PauseBody()
		}})
		c.onLoop(call.PauseBody)
		v, reply := c.accept().answer("/"), sizedReply(text)
		poured := pour(t, v, reply)
		pass(time.Hour)
		assert.Less(t, poured, 300<<10)
		assert.Zero(t, got.Len())
		go io.WriteString(v, reply[poured:]) //nolint:errcheck // The call would miss the bytes.
		for i := 0; call.dones == 0 && i < 1000; i++ {
			c.onLoop(call.ResumeBody)
		}
		call.ok("")
		assert.True(t, text == got.String())

		next := c.get("/next")
		v.answer("/next", sizedReply("the pause has ended with its call"))
		next.ok("the pause has ended with its call")
	})
}

// siteTLS returns both ends' configs for a server called site.
func siteTLS(t *testing.T) (server, client *tls.Config) {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{DNSNames: []string{"site"}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	cert, err := x509.ParseCertificate(der)
	require.NoError(t, err)
	client = &tls.Config{RootCAs: x509.NewCertPool(), NextProtos: []string{"h2"}}
	client.RootCAs.AddCert(cert)
	return &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}, NextProtos: []string{"h2", "http/1.1"}}, client
}

func TestClientOverTLS(t *testing.T) {
	serverTLS, clientTLS := siteTLS(t)
	withCaller(t, &ClientConfig{DisableHTTP2: true, Dial: reactor.DialConfig{ConnConfig: reactor.ConnConfig{TLS: clientTLS}}}, func(t *testing.T, c *caller) {
		reactortest.SetHost(t, "site", "192.0.2.1")
		site := backendAt(t, "tcp", "192.0.2.1:443")
		serve := func(reply string) (*visitor, *tls.Conn) {
			v := site.accept()
			secured := tls.Server(v.Conn, serverTLS)
			v.in = bufio.NewReader(secured)
			v.request()
			assert.Equal(t, "http/1.1", secured.ConnectionState().NegotiatedProtocol)
			_, err := io.WriteString(secured, reply)
			require.NoError(t, err)
			return v, secured
		}
		call := c.get("https://site")
		_, secured := serve(replyHead(200) + "whole")
		require.NoError(t, secured.Close())
		call.ok("whole")

		call = c.get("https://site")
		v, _ := serve(replyHead(200) + "cut, for all we know")
		v.hangUp()
		call.fails(io.ErrUnexpectedEOF)

		call = c.get("https://site")
		v, _ = serve(sizedReply("whole", "Connection: close"))
		v.hangUp()
		call.ok("whole")

		call = c.get("https://192.0.2.1")
		v = site.accept()
		assert.Error(t, tls.Server(v.Conn, serverTLS).Handshake())
		v.hangUp()
		var untrusted *tls.CertificateVerificationError
		assert.ErrorAs(t, call.err, &untrusted)

		c.warm() // The TLS config does not touch http URLs.
	})
}

func TestACollectedReplyCountsTowardsTheMemoryLimit(t *testing.T) {
	withCaller(t, nil, func(t *testing.T, c *caller) {
		call := c.get("/")
		v := c.accept().answer("/", chunkedReply(), inChunk(pattern(200<<10)))
		assert.GreaterOrEqual(t, c.loop.Stats().Held, int64(200<<10))
		v.send("0\r\n\r\n")
		call.ok(pattern(200 << 10))
		assert.Zero(t, c.loop.Stats().Held)

		call = c.get("/")
		_, _ = io.WriteString(v.answer("/"), sizedReply(pattern(2<<20))) // The reset may come before the end.
		call.fails(reactor.ErrMemoryLimit)
		assert.Zero(t, c.dialed())
	}, reactor.WithMemoryLimit(1<<20))
}

func TestAServerThatAgreesWithoutA100GetsTheBody(t *testing.T) {
	withCaller(t, nil, func(t *testing.T, c *caller) {
		c.do(ClientRequest{Method: "POST", URL: "/", Header: http.Header{"Expect": {"100-continue"}}, Body: []byte("abc")})
		v := c.accept().send(chunkedReply())
		_, body := v.request()
		assert.Equal(t, "abc", body)
	})
}

func TestAServerThatCannotWriteIsNotBlamedForNotReading(t *testing.T) {
	withCaller(t, nil, func(t *testing.T, c *caller) {
		call, _ := c.upload(pattern(1<<20), nil)
		c.onLoop(call.PauseBody)
		pour(t, c.accept(), sizedReply(pattern(1<<20)))
		pass(time.Hour)
		call.pending()
	})
}
