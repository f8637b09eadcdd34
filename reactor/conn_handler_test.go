package reactor_test

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/internal/seam"
)

func TestHandlerThatTakesOverIsToldBeforeTicksAndInput(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		second := &probe{onTakeOver: func(c *reactor.Conn) { r.log(fmt.Sprint("has ", c.Value())) }}
		first := &probe{onData: func(c *reactor.Conn, _ []byte) int {
			assert.Nil(t, c.Value())
			c.SetValue("a name")
			r.NextTick(r.step("tick"))
			c.SetHandler(second)
			r.log("returned")
			return 0
		}}
		r.send(r.pair(first, reactor.ConnConfig{}), "early")
		r.until(second.has("early"))
		assert.Equal(t, []string{"returned", "has a name", "tick"}, r.steps)
		assert.Equal(t, []string{"take over", "data"}, second.events)
	})
}

func TestHandOverRepeatsWhatHasPassedByTheUsualRules(t *testing.T) {
	for name, tc := range map[string]struct {
		onOpen func(*reactor.Conn)
		want   []string
	}{
		"plain": {nothing, []string{"open", "shutdown", "data", "eof", "close"}},
		"abort": {func(c *reactor.Conn) { c.Abort(nil) }, []string{"open", "close"}},
		"pause": {func(c *reactor.Conn) {
			c.PauseRead()
			c.Loop().SetTimeout(time.Second, func() { _ = c.Close() })
		}, []string{"open", "shutdown", "close"}},
	} {
		t.Run(name, func(t *testing.T) {
			onVirtualTime(t, func(t *testing.T, r *rig) {
				next := &probe{onOpen: tc.onOpen, onShutdown: nothing}
				client := r.pair(&probe{onData: consumeNothing, onShutdown: nothing, onEOF: func(c *reactor.Conn) {
					assert.True(t, seam.InputEnded(c) && c.ShuttingDown())
					c.PauseRead()
					c.HandOver(next)
					assert.False(t, seam.InputEnded(c) || c.Paused())
				}}, reactor.ConnConfig{})
				r.Shutdown(time.Hour)
				r.pass(time.Second)
				_, err := io.WriteString(client, "rest")
				require.NoError(t, errors.Join(err, client.CloseWrite()))
				r.mustRun()
				assert.Equal(t, tc.want, next.events)
			})
		})
	}
}

type choosyHandler struct {
	*probe
	configure func(*tls.Config) *tls.Config
}

func (h choosyHandler) ConfigureTLS(config *tls.Config) *tls.Config { return h.configure(config) }

func TestHandlerChoosesItsTLSConfigAndItsPanicCostsOneConnection(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		server, client := tlsConfigs(t, tls.VersionTLS13)
		server.NextProtos, client.NextProtos = []string{"a", "b"}, []string{"a", "b"}
		h := choosyHandler{new(probe), func(*tls.Config) *tls.Config { panic("boom") }}
		ln := r.listen(&reactor.ListenConfig{ConnConfig: withTLS(server)}, func() reactor.Handler { return h })
		r.connect(ln.Addr())
		r.until(h.saw("close"))
		require.Len(t, r.takeErrors(), 1)

		h = choosyHandler{new(probe), func(config *tls.Config) *tls.Config {
			config = config.Clone()
			config.NextProtos = []string{"b"}
			return config
		}}
		secured := tls.Client(r.connect(ln.Addr()), client)
		r.shakeHands(secured, h.probe)
		assert.Equal(t, "b", secured.ConnectionState().NegotiatedProtocol)
	})
}
