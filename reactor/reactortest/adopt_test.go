package reactortest_test

import (
	"net"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/reactortest"
)

func TestAdoptedListenerKeepsItsBacklogBetweenTwoLoops(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		supervisor, err := reactortest.Listen(t, "tcp", "127.0.0.1:0")
		require.NoError(t, err)
		addr := supervisor.Addr()
		for _, name := range []string{"old", "new"} {
			waiting := dial(t, addr)
			l, err := reactor.New(reactortest.Option(t))
			require.NoError(t, err)
			r := &recorder{onOpen: func(c *reactor.Conn) {
				_, _ = c.WriteString(name)
				_ = c.Close()
			}}
			_, err = l.AdoptListener(supervisor, r.newHandler, nil)
			require.NoError(t, err)
			_, err = l.RunOnce()
			require.NoError(t, err)
			assert.Equal(t, name, readAll(t, waiting))
			require.NoError(t, l.Close())
		}
		require.NoError(t, supervisor.Close())
		_, err = reactortest.Dial(t, "tcp", addr.String())
		assert.ErrorIs(t, err, syscall.ECONNREFUSED)
		_, err = reactortest.New(t).AdoptListener(supervisor, new(recorder).newHandler, nil)
		assert.ErrorIs(t, err, net.ErrClosed)

		_, err = reactor.New(reactortest.Option(t), reactor.WithWorkers(0))
		assert.Error(t, err, "and the test's end must cope with a loop that was never made")
	})
}
