package simulation_test

import (
	"crypto/tls"
	"io"
	"net"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/reactortest"
)

// A change to the loop can move a seed off the fault that it found, so each fault also has a test that aims at it.

func TestSeedsThatFoundAFault(t *testing.T) {
	for _, seed := range []uint64{
		40, 3453, 3720, 6587, 9717, // a pipe that was cut off ended its client's stream with a FIN
		17078, 18640, 27140, 28513, 40434, 64779, 95751, 99384, // a pipe that was shut down dropped input and reported no error
	} {
		run(t, newPlan(seed))
	}
	for _, seed := range []uint64{13640, 31510} { // as the last
		run(t, newRestlessPlan(seed))
	}
}

// piped returns the far ends of a pipe on a running loop, whose Run is to end with wantErr.
func piped(t *testing.T, wantErr error) (l *reactor.Loop, r *route, client, server net.Conn) {
	upstream, err := reactortest.Listen(t, "tcp", "127.0.0.1:80")
	require.NoError(t, err)
	l, r = reactortest.New(t), new(route)
	p := &proxy{route: r, trace: new(trace), upstream: address{"tcp", "127.0.0.1:80"}}
	_, err = l.Listen("tcp", ":8080", func() reactor.Handler { return p }, nil)
	require.NoError(t, err)
	go func() { assert.ErrorIs(t, l.Run(t.Context()), wantErr) }()

	client, err = reactortest.Dial(t, "tcp", ":8080")
	require.NoError(t, err)
	server, err = upstream.Accept()
	require.NoError(t, err)
	synctest.Wait()
	return l, r, client, server
}

func TestPipeThatIsCutOffResetsItsClient(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, _, client, server := piped(t, reactor.ErrShutdown)
		_, err := io.WriteString(server, "half of a reply")
		require.NoError(t, err)
		l.Shutdown(time.Second)

		_, err = io.ReadAll(client)
		assert.ErrorIs(t, err, syscall.ECONNRESET)
	})
}

func TestPipeReportsInputThatItsClosingClientStillSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, r, client, server := piped(t, nil)
		l.Shutdown(time.Second)
		require.NoError(t, server.Close())
		synctest.Wait()
		_, err := io.WriteString(client, "never relayed")
		require.NoError(t, err)
		require.NoError(t, client.Close())
		synctest.Wait()

		assert.Equal(t, 1, r.pipesDone)
		assert.ErrorIs(t, r.pipeErr, syscall.EPIPE)
	})
}

type sink struct {
	reactor.BaseHandler
	got []byte
}

func (s *sink) OnData(_ *reactor.Conn, data []byte) int {
	s.got = append(s.got, data...)
	return len(data)
}

func TestMessageThatCameBeforeAResetSurvivesASlowHandshakeStep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		secure := hop{TLS: tls.VersionTLS13}
		config := serverTLS(secure)
		config.ClientAuth = tls.RequestClientCert // so that the check below is in the last step
		config.SessionTicketsDisabled = true
		config.VerifyConnection = func(tls.ConnectionState) error {
			time.Sleep(time.Millisecond)
			return nil
		}
		l, s := reactortest.New(t), new(sink)
		_, err := l.Listen("tcp", ":443", func() reactor.Handler { return s }, &reactor.ListenConfig{ConnConfig: secure.config(config)})
		require.NoError(t, err)
		l.SetTimeout(time.Second, l.Stop)

		go func() {
			socket, err := reactortest.Dial(t, "tcp", ":443")
			if assert.NoError(t, err) {
				_, err = io.WriteString(tls.Client(socket, clientTLS(secure)), "goodbye")
				assert.NoError(t, err)
				assert.NoError(t, socket.Reset())
			}
		}()
		require.NoError(t, l.Run(t.Context()))
		assert.Equal(t, "goodbye", string(s.got))
	})
}
