package group

import (
	"net"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
)

func TestARunningGroupMovesToAnotherAddressAndKeepsItsConnections(t *testing.T) {
	for name, open := range map[string]func(*testing.T) *rig{"native": newRig, "dealt": newDealingRig} {
		t.Run(name, func(t *testing.T) {
			r := open(t)
			first, err := r.Listen("tcp", r.addr, always(echo{}), nil)
			require.NoError(t, err)
			r.addr = first.String()
			r.start(t.Context())
			established := r.dialEveryLoop()
			assert.ErrorIs(t, r.CloseListener(first), reactor.ErrRunning)

			var second net.Addr
			require.NoError(t, r.Change(func() error {
				assert.Panics(t, func() { _, _ = r.Listen("tcp", "127.0.0.1:0", nil, nil) })
				second, err = r.Listen("tcp", "127.0.0.1:0", always(echo{}), nil)
				assert.NoError(t, r.CloseListener(first))
				assert.ErrorIs(t, r.CloseListener(first), net.ErrClosed)
				return err
			}))
			if late, err := net.Dial("tcp", first.String()); err == nil {
				assert.Equal(t, "windows", runtime.GOOS, "only there can a cancelled poll keep a closed socket for a moment")
				assert.Error(t, ping(late))
				assert.NoError(t, late.Close())
			}
			for _, c := range established {
				assert.NoError(t, ping(c))
			}
			r.addr = second.String()
			for _, l := range r.loops {
				for before := l.Stats().Opened; l.Stats().Opened == before; {
					require.NoError(t, ping(r.dial()))
				}
			}
		})
	}
}

func TestChangeNeverWaitsForLoopsThatHaveEnded(t *testing.T) {
	r := newRig(t)
	r.listen(echo{}, nil)
	assert.ErrorIs(t, r.Change(func() error { return net.ErrClosed }), net.ErrClosed, "before Run")
	r.start(t.Context())
	r.dialEveryLoop()
	r.Shutdown(0)
	for r.running.Load() {
		if err := r.Change(func() error { return nil }); err != nil {
			assert.ErrorIs(t, err, reactor.ErrClosed)
		}
	}
}
