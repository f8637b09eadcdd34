package main

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor/reactortest"
)

// The end-to-end tests compare many more replies with those of redis-server.
var conversation = [][2]string{
	{"pInG", pong},
	{"ping 'a b'", bulk("a b")},
	{"select 0", okReply},
	{"select 1", failure(errNoSuchDatabase)},
	{"config get SAVE app*", array("save", "", "appendonly", "no")},
	{"get", failure(errArity("get"))},
	{`nope "a\r\nb"`, "-ERR unknown command 'nope', with args beginning with: 'a  b' \r\n"},
	{"set k a xx", nullBulk},
	{"set k a nx ex 100", okReply},
	{"set k b nx get", bulk("a")},
	{"set k b keepttl get", bulk("a")},
	{"expire k 50 gt", integer(0)},
	{"expire k 50 lt", integer(1)},
	{"expire k 9223372036854775807", failure(errExpireTime("expire"))},
	{"incr k", failure(errNotInteger)},
	{"set k v ex 0", failure(errExpireTime("set"))},
	{"set k v ex 1 px 1", failure(errSyntax)},
	{"set k 9223372036854775806", okReply},
	{"ttl k", integer(-1)},
	{"incr k", ":9223372036854775807\r\n"},
	{"incr k", failure(errOverflow)},
	{"rpush k a", failure(errWrongType)},
	{"blpop none k 0", failure(errWrongType)},
	{"expire k -1", integer(1)},
	{"ttl k", integer(-2)},
	{"rpush l a b", integer(2)},
	{"get l", failure(errWrongType)},
	{"incr l", failure(errWrongType)},
	{"blpop l -1", failure(errTimeoutNegative)},
	{"blpop none l 0", array("l", "a")},
	{"del l l none", integer(1)},
	{"blpop l 0.5", nullArray},
	{"quit", okReply},
}

func TestPipelineOnABadNetwork(t *testing.T) {
	var requests, replies string
	for _, turn := range conversation {
		requests, replies = requests+turn[0]+"\n", replies+turn[1]
	}
	for seed := range uint64(20) {
		synctest.Test(t, func(t *testing.T) {
			reactortest.Inject(t, reactortest.Faults{Seed: seed, SplitReads: 0.9, ShortWrites: 0.5, MaxDelay: time.Millisecond})
			r := newRig(t, defaultLimits)
			u := r.dial()
			r.run()
			u.write(requests + "ping\n")
			u.expectEnd(replies)
		})
	}
}

func TestKeysExpireOnTime(t *testing.T) {
	serve(t, defaultLimits, func(t *testing.T, r *rig) {
		u := r.dial()
		u.ask("set n 1 px 2000", okReply)
		u.ask("set renewed 1 ex 1\nset renewed 2", okReply+okReply)
		u.ask("set deleted 1 ex 1\ndel deleted\nset deleted 2", okReply+integer(1)+okReply)
		u.ask("set ancient 1 ex 9000000000000000", okReply)
		u.ask("rpush list a\nexpire list 1", integer(1)+integer(1))
		time.Sleep(500 * time.Millisecond)
		u.ask("incr n\nttl n", integer(2)+integer(2))
		time.Sleep(time.Millisecond)
		u.ask("ttl n", integer(1))
		time.Sleep(1499 * time.Millisecond)
		u.ask("get n\nttl n", bulk("2")+integer(0))
		time.Sleep(time.Millisecond)
		u.ask("get n\nttl list", nullBulk+integer(-2))
		u.ask("get renewed\nget deleted\nget ancient", bulk("2")+bulk("2")+bulk("1"))
		u.ask("set past 1 pxat 1\nget past", okReply+nullBulk)
	})
}

func TestWaitersAreServedInOrderOfArrival(t *testing.T) {
	serve(t, defaultLimits, func(t *testing.T, r *rig) {
		pusher, third, second, first := r.dial(), r.dial(), r.dial(), r.dial()
		first.write("blpop a b b 5\nping\n")
		second.write("blpop b 0\n")
		third.write("blpop b a 0\n")
		pusher.ask("rpush b 1 2\nttl b", integer(2)+integer(-2))
		first.expect(array("b", "1") + pong)
		second.expect(array("b", "2"))
		pusher.ask("rpush a 3 4\nblpop a 0", integer(2)+array("a", "4"))
		third.expect(array("a", "3"))
		first.expectSilence()
	})
}

func TestWaitTimesOutAndThePipelineGoesOn(t *testing.T) {
	serve(t, defaultLimits, func(t *testing.T, r *rig) {
		u := r.dial()
		for text, want := range map[string]time.Duration{"1.1": 1100 * time.Millisecond, "3600": time.Hour, "1e-12": 1} {
			start := time.Now()
			u.ask("blpop k "+text+"\nping", nullArray+pong)
			assert.InDelta(t, want, time.Since(start), float64(time.Millisecond), text)
		}
		u.write("blpop k 1e15\n")
		u.expectSilence()
	})
}

func TestWaiterThatLeavesTakesNothing(t *testing.T) {
	for name, leave := range map[string]func(*reactortest.Conn) error{
		"close": (*reactortest.Conn).Close, "half-close": (*reactortest.Conn).CloseWrite, "reset": (*reactortest.Conn).Reset,
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t, defaultLimits)
				waiter, pusher := r.dial(), r.dial()
				waiter.write("blpop k 0\nping\n")
				r.settle()
				require.NoError(t, leave(waiter.Conn)) // in the same turn as the push
				pusher.write("rpush k v\nblpop k 1\n")
				r.run()
				pusher.expect(integer(1) + array("k", "v"))
			})
		})
	}
}

func TestRequestsBehindAWaitSurviveAHalfCloseAsItEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, defaultLimits)
		pusher, waiter := r.dial(), r.dial()
		waiter.write("blpop k 0\nping\n")
		r.settle()
		pusher.write("rpush k v\n")
		require.NoError(t, waiter.CloseWrite()) // in the same turn as the push
		r.run()
		waiter.expectEnd(array("k", "v") + pong)
	})
}

func TestSubscribers(t *testing.T) {
	serve(t, defaultLimits, func(t *testing.T, r *rig) {
		publisher, one, two := r.dial(), r.dial(), r.dial()
		one.ask("subscribe a b a", confirmation("subscribe", "a", 1)+confirmation("subscribe", "b", 2)+confirmation("subscribe", "a", 2))
		two.ask("subscribe a", confirmation("subscribe", "a", 1))
		publisher.ask("publish a 1\npublish b 2\npublish c 3", integer(2)+integer(1)+integer(0))
		one.expect(array("message", "a", "1") + array("message", "b", "2"))
		two.expect(array("message", "a", "1"))
		one.ask("ping\nping x", array("pong", "")+array("pong", "x"))
		one.ask("GET k", "-ERR Can't execute 'get': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context\r\n")
		one.ask("unsubscribe a\nunsubscribe\nping", confirmation("unsubscribe", "a", 1)+confirmation("unsubscribe", "b", 0)+pong)
		require.NoError(t, two.Close())
		synctest.Wait()
		publisher.ask("publish a 4", integer(0))
	})
}

func TestRESP3(t *testing.T) {
	session := func(head string, version int) string {
		return head + bulk("server") + bulk("redis") + bulk("version") + bulk(redisVersion) + bulk("proto") + integer(version) +
			bulk("id") + integer(1) + bulk("mode") + bulk("standalone") + bulk("role") + bulk("master") + bulk("modules") + "*0\r\n"
	}
	push := func(asArray string) string { return ">" + asArray[1:] }
	serve(t, defaultLimits, func(t *testing.T, r *rig) {
		u := r.dial()
		u.ask("hello 4\nhello 3 auth nobody x\nget k", failure(errNoProtocol)+failure(errWrongUser)+nullBulk)
		u.ask("HELLO 3 SETNAME fox\nclient getname", session("%7\r\n", 3)+bulk("fox"))
		u.ask("get k\nblpop k 1\nconfig get save", null+null+"%1\r\n"+bulk("save")+bulk(""))
		u.ask("info PERSISTENCE", "=45\r\ntxt:# Persistence\r\nloading:0\r\naof_enabled:0\r\n\r\n")
		u.ask("subscribe c\nping\nget k", push(confirmation("subscribe", "c", 1))+pong+null)

		old := r.dial()
		old.ask("subscribe c", confirmation("subscribe", "c", 1))
		r.dial().ask("publish c hi", integer(2))
		u.expect(push(array("message", "c", "hi")))
		old.expect(array("message", "c", "hi"))
		u.ask("unsubscribe\nhello 2\nget k", push(confirmation("unsubscribe", "c", 0))+session("*14\r\n", 2)+nullBulk)
	})
}

func TestLastWordsToAClient(t *testing.T) {
	serve(t, defaultLimits, func(t *testing.T, r *rig) {
		for input, want := range map[string]string{
			"ping\n*1\r\n$x\r\nping\n":              pong + failure(errBulkLength),
			"ping\nset k cut-sho":                   pong + failure(errTruncated),
			"POST / HTTP/1.1\r\n\r\nset k v\r\n":    "",
			strings.Repeat("ping\n", 2*fairShare+1): strings.Repeat(pong, 2*fairShare+1),
		} {
			u := r.dial()
			u.write(input)
			require.NoError(t, u.CloseWrite())
			u.expectEnd(want)
		}
		r.dial().ask("get k", nullBulk)
	})
}
