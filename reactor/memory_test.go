package reactor_test

import (
	"crypto/tls"
	"errors"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
)

func TestHeldCountsCapacityAndASharedStringOnce(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		reader := &probe{onData: consumeNothing}
		r.send(r.pair(reader, reactor.ConnConfig{}), noise(1025))
		r.until(reader.saw("data"))
		assert.EqualValues(t, 2048, r.Stats().Held)

		members, broadcast := []*probe{{}, {}, {}}, noise(backlog)
		for _, p := range members {
			r.pair(p, reactor.ConnConfig{})
			p.write(t, broadcast)
		}
		reader.conn.Charge(1000)
		reader.conn.Charge(-400)
		assert.EqualValues(t, 2048+backlog+600, r.Stats().Held)

		members[0].conn.Charge(-1) // what it never charged
		members[0].conn.Abort(nil)
		assert.EqualValues(t, 2048+backlog+600, r.Stats().Held)
		for _, p := range append(members, reader) {
			p.conn.Abort(nil)
			p.conn.Charge(1)
		}
		assert.Zero(t, r.Stats().Held)
	})
}

func TestThoseThatHoldMostAreShedUntilTheLoopIsUnderItsLimit(t *testing.T) {
	const limit = 1 << 20
	for name, hold := range map[string]func(*rig, *probe, peer, int){
		"input": func(r *rig, _ *probe, client peer, size int) {
			r.while(func() { _, _ = client.Write(make([]byte, size)) })
		},
		"output": func(_ *rig, p *probe, _ peer, size int) { _, _ = p.conn.Write(make([]byte, size+128<<10)) },
		"shared": func(_ *rig, p *probe, _ peer, size int) { _, _ = p.conn.WriteString(noise(size)) },
		"charge": func(_ *rig, p *probe, _ peer, size int) { p.conn.Charge(size) },
	} {
		t.Run(name, func(t *testing.T) {
			onVirtualTime(t, func(t *testing.T, r *rig) {
				var shed []int
				light := r.pair(echo(), reactor.ConnConfig{})
				for _, size := range []int{130, 450, 200, 135, 140} {
					p := &probe{onData: consumeNothing}
					p.onClose = func(*reactor.Conn) {
						if errors.Is(p.err, reactor.ErrMemoryLimit) {
							shed = append(shed, size)
						}
					}
					hold(r, p, r.pair(p, reactor.ConnConfig{}), size<<10)
					r.send(light, "ping")
					r.expect(light, "ping")
					r.pass(time.Second)
					require.LessOrEqual(t, r.Stats().Held, int64(limit))
				}
				assert.Equal(t, []int{450}, shed)
				assert.EqualValues(t, 1, r.Stats().Shed)
			}, reactor.WithMemoryLimit(limit))
		})
	}
}

func TestShedPeerIsToldWhyEvenWhileItIsStillSending(t *testing.T) {
	overBoth(t, func(t *testing.T, r *rig, connect func(*probe, reactor.ConnConfig) link) {
		p := &probe{onData: consumeNothing, onMemoryLimit: func(c *reactor.Conn) {
			_, _ = c.WriteString("too much")
			_ = c.Close()
		}}
		client := connect(p, reactor.ConnConfig{})
		p.conn.Charge(1000)
		r.send(client, noise(backlog))
		r.expectEnd(client, "too much")
		// The start of a TLS record may be held until the kernel has handed over its end.
		r.until(func() bool { return r.Stats().Held < 20<<10 })
		assert.NotContains(t, p.events, "close", "the memory came back only with the close")
		require.NoError(t, client.Close())
		r.mustRun()
		assert.Equal(t, []string{"open", "data", "memory", "close"}, p.events)
		assert.ErrorIs(t, p.err, reactor.ErrMemoryLimit)
	}, reactor.WithMemoryLimit(200<<10))
}

func TestHandlerCannotTalkItsWayOutOfBeingShed(t *testing.T) {
	for _, answer := range []func(*reactor.Conn){
		nothing,
		func(c *reactor.Conn) { _, _ = c.WriteString(noise(backlog)); _ = c.Close() },
	} {
		onVirtualTime(t, func(t *testing.T, r *rig) {
			p := &probe{onMemoryLimit: answer}
			client := r.pair(p, reactor.ConnConfig{})
			p.conn.Charge(2000)
			_, err := r.readAll(client)
			require.ErrorIs(t, err, syscall.ECONNRESET)
			assert.ErrorIs(t, p.err, reactor.ErrMemoryLimit)
			assert.Zero(t, r.Stats().Held)
		}, reactor.WithMemoryLimit(1000))
	}
}

func TestBroadcastOfCopiesCostsOnlySlowReadersAndNeverGoesFarPastTheLimit(t *testing.T) {
	const limit = 200 << 10
	for _, size := range []int{50 << 10, 150 << 10} {
		onVirtualTime(t, func(t *testing.T, r *rig) {
			members := make([]*probe, 40)
			for i := range members {
				members[i] = new(probe)
				r.pair(members[i], reactor.ConnConfig{})
			}
			r.SetImmediate(func() {
				for _, p := range members {
					_, _ = p.conn.Write(make([]byte, size))
					assert.LessOrEqual(t, r.Stats().Held, int64(limit+limit/4))
				}
			})
			r.pass(time.Second)
			assert.Equal(t, size > 64<<10, r.Stats().Shed > 0, "the kernel takes 64 KiB")
		}, reactor.WithMemoryLimit(limit))
	}
}

func TestLoopsOwnChargeIsRefusedOnlyWhenItIsTheLargest(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		p := new(probe)
		r.pair(p, reactor.ConnConfig{})
		p.conn.Charge(900)
		r.pass(time.Second)
		require.True(t, r.Charge(200))
		r.until(p.saw("close"))
		assert.True(t, r.Charge(800))
		assert.False(t, r.Charge(1))
		assert.True(t, r.Charge(-5000))
		assert.Zero(t, r.Stats().Held)
	}, reactor.WithMemoryLimit(1000))
}

func TestHandshakesThatAreNeverFinishedAreCountedAndShed(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, r *rig) {
		server, client := tlsConfigs(t, tls.VersionTLS13)
		client.CurvePreferences = []tls.CurveID{tls.X25519}
		for range 10 {
			r.greet(r.pair(new(probe), withTLS(server)), client)
		}
		r.pass(time.Second)
		assert.Equal(t, 4, r.Stats().Conns)
		r.mustRun()
		assert.Zero(t, r.Stats().Held)
	}, reactor.WithMemoryLimit(110<<10))
}
