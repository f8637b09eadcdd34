package http1

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/http1/internal/h2"
	"github.com/evloop/evloop/reactor/http1/internal/message"
	"github.com/evloop/evloop/reactor/reactortest"
)

func describeProtocol(w *Response, r *Request) {
	_, secure := r.Conn().TLSState()
	fmt.Fprint(w, r.Proto(), " ", secure)
	if r.Path() == "/slow" {
		w.Defer()
		r.Conn().Loop().SetTimeout(2*time.Second, w.End)
	}
}

// eagerClient would rather speak HTTP/2. Without a TLS config, it speaks nothing else.
func (s *rig) eagerClient(config *tls.Config) func(path string) (string, error) {
	transport, scheme := &http.Transport{TLSClientConfig: config, Protocols: new(http.Protocols)}, "https"
	transport.DialContext = func(context.Context, string, string) (net.Conn, error) { return reactortest.Dial(s.t, "tcp", s.addr) }
	transport.Protocols.SetHTTP2(true)
	transport.Protocols.SetHTTP1(config != nil)
	if config == nil {
		transport.Protocols.SetUnencryptedHTTP2(true)
		scheme = "http"
	}
	s.t.Cleanup(transport.CloseIdleConnections)
	return func(path string) (string, error) {
		res, err := (&http.Client{Transport: transport}).Get(scheme + "://a" + path)
		if err != nil {
			return "", err
		}
		defer res.Body.Close()
		body, err := io.ReadAll(res.Body)
		return string(body), err
	}
}

func TestH2IsOfferedUnlessItIsDisabledOrLeftOut(t *testing.T) {
	for _, c := range []struct {
		listed   []string
		disabled bool
		want     string
	}{
		{nil, false, "HTTP/2.0 true"},
		{[]string{"h2", "http/1.1"}, false, "HTTP/2.0 true"},
		{[]string{"http/1.1"}, false, "HTTP/1.1 true"},
		{nil, true, "HTTP/1.1 true"},
		{[]string{"h2", "http/1.1", "acme-tls/1"}, true, "HTTP/1.1 true"},
		{[]string{"h2", "acme-tls/1"}, true, "HTTP/1.1 true"},
	} {
		for _, chosenLate := range []bool{false, true} {
			simulate(t, func(t *testing.T, s *rig) {
				server, client := tlsPair(t)
				server.NextProtos = c.listed
				if chosen := server; chosenLate {
					server = &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return chosen, nil }}
				}
				s.serveOn(describeProtocol, &Config{DisableHTTP2: c.disabled}, &reactor.ListenConfig{ConnConfig: reactor.ConnConfig{TLS: server}})
				got, err := s.eagerClient(client)("/")
				require.NoError(t, err)
				assert.Equal(t, c.want, got, c.listed)
			})
		}
	}
}

func TestClientThatOffersOnlyHTTP10IsServed(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		server, client := tlsPair(t)
		client.NextProtos = []string{"http/1.0"}
		s.serveOn(describeProtocol, nil, &reactor.ListenConfig{ConnConfig: reactor.ConnConfig{TLS: server}})
		client.ServerName = "a"
		c := tls.Client(s.dial(), client)
		_, err := io.WriteString(c, "GET / HTTP/1.0\r\n\r\n")
		require.NoError(t, err)
		reply, err := io.ReadAll(c)
		require.NoError(t, err)
		assert.Contains(t, string(reply), "HTTP/1.0 true")
	})
}

func TestDisabledHTTP2RefusesThePreface(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		c := s.serve(describeProtocol, &Config{DisableHTTP2: true}).dial().send(h2.Preface)
		assert.Contains(t, c.rest(), "505 HTTP Version Not Supported")
	})
}

func TestSessionsResumeThoughH2WasTakenOut(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		server, client := tlsPair(t)
		server.NextProtos, client.ClientSessionCache = []string{"h2"}, tls.NewLRUClientSessionCache(1)
		s.serveOn(func(w *Response, r *Request) {
			state, _ := r.Conn().TLSState()
			fmt.Fprint(w, state.DidResume)
		}, &Config{DisableHTTP2: true}, &reactor.ListenConfig{ConnConfig: reactor.ConnConfig{TLS: server}})
		for _, want := range []string{"false", "true"} {
			got, err := s.eagerClient(client)("/")
			require.NoError(t, err)
			assert.Equal(t, want, got)
		}
	})
}

func TestPrefaceIsToldFromRequestsThatBeginAlike(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reactortest.Inject(t, reactortest.Faults{Seed: 1, SplitReads: 1})
		s := newRig(t)
		fetch := s.serve(describeProtocol, nil).eagerClient(nil)
		got, err := fetch("/")
		require.NoError(t, err)
		assert.Equal(t, "HTTP/2.0 false", got)

		c := s.dial().send("P")
		synctest.Wait()
		c.send(post("/", "!")[1:]).ok("HTTP/1.1 false")
		s.dial().send(h2.Preface[:9]).expect(http.StatusRequestTimeout, message.ErrSlowHeader.Reason+"\n")

		pass(2 * time.Minute)
		assert.Zero(t, s.openConns(), "IdleTimeout holds for HTTP/2 too")
	})
}

func TestShutdownLetsHTTP2RequestsFinish(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		s.serve(describeProtocol, nil)
		_, err := s.eagerClient(nil)("/") // It stays, idle.
		require.NoError(t, err)
		start := time.Now()
		time.AfterFunc(time.Second, func() { s.loop.Shutdown(time.Minute) })
		got, err := s.eagerClient(nil)("/slow")
		require.NoError(t, err)
		assert.Equal(t, "HTTP/2.0 false", got)
		<-s.stopped
		assert.NoError(t, s.runErr)
		assert.Less(t, time.Since(start), 3*time.Second)
	})
}
