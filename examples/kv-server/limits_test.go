package main

import (
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor"
	"github.com/evloop/evloop/reactor/reactortest"
)

func TestFullStoreRefusesWritesUntilRoomIsMade(t *testing.T) {
	lim := defaultLimits
	lim.data = 3 * kib
	value, full := strings.Repeat("x", 2*kib), failure(errOutOfMemory)
	serve(t, lim, func(t *testing.T, r *rig) {
		u := r.dial()
		for range 20 { // Any drift in the count would add up.
			u.ask("set a "+value+"\nset a "+value, okReply+okReply)
			u.ask("set b "+value+"\nrpush b x "+value+"\nttl b", full+full+integer(-2))
			u.ask("set a "+value+value+"\nget a", full+bulk(value))
			u.ask("expire a 1", integer(1))
			time.Sleep(2 * time.Second) // Nobody asks for a again.
			u.ask("rpush b "+value+" y\nblpop b 0", integer(2)+array("b", value))
			u.ask("set a "+value+"\ndel a\nblpop b 0", okReply+integer(1)+array("b", "y"))
		}
	})
}

func TestClientPastTheLimitIsToldWhy(t *testing.T) {
	lim := defaultLimits
	lim.clients = 1
	serve(t, lim, func(t *testing.T, r *rig) {
		first := r.dial()
		first.ask("ping", pong)
		r.dial().expectEnd(failure(errTooManyClients))
		require.NoError(t, first.Close())
		synctest.Wait()
		r.dial().ask("ping", pong)
	})
}

func TestSlowSubscriberIsDroppedAlone(t *testing.T) {
	serve(t, defaultLimits, func(t *testing.T, r *rig) {
		publisher, slow := r.dial(), r.dial()
		slow.ask("subscribe c", confirmation("subscribe", "c", 1))
		request := array("publish", "c", strings.Repeat("x", mib))
		for range maxBehind/mib - 1 {
			publisher.ask(request, integer(1))
		}
		publisher.write(request + request)
		r.requireReport(reactor.ErrQueueFull)
		_, err := io.Copy(io.Discard, slow)
		assert.ErrorIs(t, err, syscall.ECONNRESET)
		_, err = io.CopyN(io.Discard, publisher, int64(len(integer(1))))
		require.NoError(t, err)
		publisher.expect(integer(0))
	})
}

func TestLargestClientIsDroppedWhenBuffersAreFull(t *testing.T) {
	value := strings.Repeat("x", 100*kib)
	names := make([]string, 4*mib/queueOverhead)
	for i := range names {
		names[i] = fmt.Sprint(i)
	}
	for name, hoard := range map[string]string{
		"input":         "*2\r\n$4\r\necho\r\n$9999999\r\n" + strings.Repeat(value, 40),
		"output":        strings.Repeat(array("echo", value), 40),
		"waits":         array(append(append([]string{"blpop"}, names...), "0")...),
		"subscriptions": array(append([]string{"subscribe"}, names...)...),
	} {
		t.Run(name, func(t *testing.T) {
			serve(t, defaultLimits, func(t *testing.T, r *rig) {
				modest, hoarder := r.dial(), r.dial()
				modest.ask("subscribe c", confirmation("subscribe", "c", 1))
				_, _ = io.WriteString(hoarder, hoard) // It may be dropped before the end.
				r.requireReport(reactor.ErrMemoryLimit)
				r.dial().ask(array("publish", "c", value)+"publish 1 x", integer(1)+integer(0))
				modest.expect(array("message", "c", value))
				modest.ask("unsubscribe", confirmation("unsubscribe", "c", 0))
				assert.Zero(t, r.loop.Stats().Held)
			}, reactor.WithMemoryLimit(3*mib))
		})
	}
}

func TestMessageCountsOnceHoweverManyGetIt(t *testing.T) {
	serve(t, defaultLimits, func(t *testing.T, r *rig) {
		message, subscribers := strings.Repeat("x", mib), make([]user, 20)
		for i := range subscribers {
			subscribers[i] = r.dial()
			subscribers[i].ask("subscribe c", confirmation("subscribe", "c", 1))
		}
		r.dial().ask(array("publish", "c", message), integer(len(subscribers)))
		for _, u := range subscribers {
			u.expect(array("message", "c", message))
		}
	}, reactor.WithMemoryLimit(6*mib))
}

func TestClientMaySendALongPipelineBeforeItReads(t *testing.T) {
	serve(t, defaultLimits, func(t *testing.T, r *rig) {
		const gets = 40_000 // Both these and their replies are more than the network holds.
		u, value := r.dial(), strings.Repeat("x", 256)
		u.ask(array("set", "k", value), okReply)
		u.write(strings.Repeat(array("get", "k"), gets))
		require.NoError(t, u.CloseWrite())
		u.expectEnd(strings.Repeat(bulk(value), gets))
	})
}

func TestKeysThatExpireTogetherGoOverSeveralTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		loop := reactortest.New(t)
		s := newStore(loop, defaultLimits.data)
		const keys = 5 * expiriesPerTurn
		for i := range keys {
			e, err := s.setString(nil, fmt.Append(nil, i), nil)
			require.NoError(t, err)
			s.setDeadline(e, s.now()+500)
			s.setDeadline(e, s.now()+1000)
		}
		left := []int{keys}
		loop.OnPrepare(func() { left = append(left, s.entries.len()) })
		require.NoError(t, loop.Run(t.Context()))
		assert.Equal(t, []int{5000, 4000, 3000, 2000, 1000}, slices.Compact(left))
		assert.Zero(t, s.used)
		assert.Less(t, s.entries.peak, smallestPeak, "the table has shrunk")
	})
}

// The cost is counted in bytes allocated, which unlike time is the same on a busy machine.
func TestEachOfManyKeysInOneCommandCostsTheSame(t *testing.T) {
	for name, command := range map[string]func(*client, [][]byte) error{"subscribe": (*client).subscribe, "blpop": (*client).blpop} {
		var costs []float64
		for _, keys := range []int{3000, 30_000} {
			synctest.Test(t, func(t *testing.T) {
				loop := reactortest.New(t)
				c := &client{server: &server{loop: loop, store: newStore(loop, defaultLimits.data)}}
				c.conn = loop.Dial("tcp", testAddr, nil, nil)
				c.conn.Abort(io.EOF) // so that no reply is kept
				args := make([][]byte, keys)
				for i := range args {
					args[i] = fmt.Append(nil, keys-1-i) // the last is BLPOP's timeout
				}
				var before, after runtime.MemStats
				runtime.ReadMemStats(&before)
				require.NoError(t, command(c, args))
				runtime.ReadMemStats(&after)
				costs = append(costs, float64(after.TotalAlloc-before.TotalAlloc)/float64(keys))
			})
		}
		assert.Less(t, costs[1], 1.5*costs[0], name)
	}
}
