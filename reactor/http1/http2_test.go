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
	"github.com/evloop/evloop/reactor/reactortest"
)

var describeProtocol = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/slow":
		time.Sleep(2 * time.Second)
	case "/panic":
		panic("boom")
	}
	fmt.Fprint(w, r.Proto, " ", r.TLS != nil)
})

// eagerClient would rather speak HTTP/2. Without a TLS config, it speaks nothing else.
func (s *rig) eagerClient(config *tls.Config) func(path string) (string, error) {
	transport, scheme := &http.Transport{TLSClientConfig: config, Protocols: new(http.Protocols)}, "https"
	transport.DialContext = func(context.Context, string, string) (net.Conn, error) { return reactortest.Dial(s.t, "tcp", s.addr) }
	transport.Protocols.SetHTTP2(true)
	if transport.Protocols.SetHTTP1(config != nil); config == nil {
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

func TestH2IsOfferedOnlyWithAHandlerForIt(t *testing.T) {
	for _, c := range []struct {
		listed  []string
		handler http.Handler
		want    string
	}{
		{nil, describeProtocol, "HTTP/2.0 true"},
		{[]string{"h2", "http/1.1"}, describeProtocol, "HTTP/2.0 true"},
		{[]string{"http/1.1"}, describeProtocol, "/"},
		{[]string{"h2", "http/1.1", "acme-tls/1"}, nil, "/"},
		{[]string{"h2", "acme-tls/1"}, nil, "/"},
	} {
		for _, chosenLate := range []bool{false, true} {
			simulate(t, func(t *testing.T, s *rig) {
				server, client := tlsPair(t)
				server.NextProtos = c.listed
				if chosen := server; chosenLate {
					server = &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return chosen, nil }}
				}
				s.serveOn(s.routes, &Config{HTTP2: c.handler}, &reactor.ListenConfig{ConnConfig: reactor.ConnConfig{TLS: server}})
				got, err := s.eagerClient(client)("/")
				require.NoError(t, err)
				assert.Equal(t, c.want, got, c.listed)
			})
		}
	}
}

func TestSessionsResumeThoughH2WasTakenOut(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		server, client := tlsPair(t)
		server.NextProtos, client.ClientSessionCache = []string{"h2"}, tls.NewLRUClientSessionCache(1)
		s.serveOn(func(w *Response, r *Request) {
			state, _ := r.Conn().TLSState()
			fmt.Fprint(w, state.DidResume)
		}, nil, &reactor.ListenConfig{ConnConfig: reactor.ConnConfig{TLS: server}})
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
		fetch := s.serve(s.routes, &Config{HTTP2: describeProtocol}).eagerClient(nil)
		got, err := fetch("/")
		require.NoError(t, err)
		assert.Equal(t, "HTTP/2.0 false", got)

		c := s.dial().send("P")
		synctest.Wait()
		c.send(post("/", "!")[1:]).ok("/!")
		s.dial().send(http2Preface[:9]).expect(http.StatusRequestTimeout, errSlowHeader.reason+"\n")

		_, err = fetch("/panic")
		require.Error(t, err)
		synctest.Wait()
		require.Len(t, s.reported, 1)
		assert.ErrorContains(t, s.reported[0], "boom")
		s.reported = nil
		pass(2 * time.Minute)
		assert.Zero(t, s.openConns(), "IdleTimeout holds for HTTP/2 too")
	})
}

func TestShutdownLetsHTTP2RequestsFinish(t *testing.T) {
	simulate(t, func(t *testing.T, s *rig) {
		s.serve(s.routes, &Config{HTTP2: describeProtocol})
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
