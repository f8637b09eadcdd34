package client

import (
	"net/url"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor/http1/internal/message"
	"github.com/evloop/evloop/reactor/reactortest"
)

func TestAZoneIsDialedButNotSentAsTheHost(t *testing.T) {
	u, err := url.Parse("http://[fe80::1%25Eth0]:81")
	require.NoError(t, err)
	at, err := EndpointOf(u)
	require.NoError(t, err)
	assert.Equal(t, "[fe80::1%Eth0]:81 [fe80::1]:81", at.Addr+" "+HostOf(u))
}

// A tally counts the calls that have failed.
type tally struct{ failed int }

func (*tally) OnDrain()                      {}
func (*tally) OnInterim(int, message.Fields) {}
func (*tally) OnReply(int, message.Fields)   {}
func (*tally) OnBody([]byte)                 {}

func (c *tally) OnDone(_ Rest, err error) {
	if err != nil {
		c.failed++
	}
}

func TestAnOriginIsForgottenWithItsLastConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		loop := reactortest.New(t)
		client, calls := New(loop, Config{MaxConns: 2}), new(tally)
		for range 10 {
			for _, url := range []string{"http://127.0.0.1:1", "https://127.0.0.1:1", "h2c://127.0.0.1:1"} {
				new(Call).Start(t.Context(), client, Request{URL: url}, calls)
			}
		}
		assert.Len(t, client.origins, 3)
		require.NoError(t, loop.Run(t.Context()))
		assert.Equal(t, 30, calls.failed)
		assert.Empty(t, client.origins)
	})
}
