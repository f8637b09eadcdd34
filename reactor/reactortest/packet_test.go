package reactortest_test

import (
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evloop/evloop/reactor/reactortest"
	"github.com/evloop/evloop/reactor/udp"
)

func listenPacket(t *testing.T, addr string) net.PacketConn {
	c, err := reactortest.ListenPacket(t, "udp", addr)
	require.NoError(t, err)
	return c
}

// readNumbers reads until a second of silence.
func readNumbers(t *testing.T, c net.PacketConn, each func(number int)) {
	for buf := make([]byte, 16); ; {
		require.NoError(t, c.SetReadDeadline(time.Now().Add(time.Second)))
		n, _, err := c.ReadFrom(buf)
		if err != nil {
			require.ErrorIs(t, err, os.ErrDeadlineExceeded)
			return
		}
		number, err := strconv.Atoi(string(buf[:n]))
		require.NoError(t, err)
		each(number)
	}
}

func TestPacketConnBehavesLikeARealOne(t *testing.T) {
	check := func(t *testing.T, listen func(network, addr string) (net.PacketConn, error)) {
		a, err := listen("udp", "127.0.0.1:0")
		require.NoError(t, err)
		defer a.Close()
		b, err := listen("udp4", "127.0.0.1:0")
		require.NoError(t, err)
		_, err = listen("udp", b.LocalAddr().String())
		assert.ErrorContains(t, err, "bind")

		buf := make([]byte, 8)
		for _, data := range []string{"", "one", "two"} {
			_, err = a.WriteTo([]byte(data), b.LocalAddr())
			require.NoError(t, err)
			n, from, err := b.ReadFrom(buf)
			require.NoError(t, err)
			assert.Equal(t, data+a.LocalAddr().String(), string(buf[:n])+from.String())
		}
		_, err = a.WriteTo(buf, &net.TCPAddr{})
		assert.ErrorIs(t, err, syscall.EINVAL)
		_, err = a.WriteTo(make([]byte, 65508), b.LocalAddr())
		assert.Error(t, err)

		require.NoError(t, a.SetDeadline(time.Now().Add(-time.Second)))
		_, _, err = a.ReadFrom(buf)
		assert.ErrorIs(t, err, os.ErrDeadlineExceeded)
		_, err = a.WriteTo(buf, b.LocalAddr())
		assert.ErrorIs(t, err, os.ErrDeadlineExceeded)

		go b.Close()
		_, _, err = b.ReadFrom(buf)
		assert.ErrorIs(t, err, net.ErrClosed)
		assert.ErrorIs(t, b.Close(), net.ErrClosed)
	}
	t.Run("real", func(t *testing.T) { check(t, net.ListenPacket) })
	synctest.Test(t, func(t *testing.T) {
		check(t, func(network, addr string) (net.PacketConn, error) { return reactortest.ListenPacket(t, network, addr) })
	})
}

func TestEachFaultOfDatagramsHasItsChanceAndNoOtherEffect(t *testing.T) {
	const sent = 1000
	type outcome struct{ lost, doubled, late int }
	for faults, want := range map[reactortest.Faults]outcome{
		{MaxDelay: 50 * time.Millisecond}: {},
		{Loss: 0.3}:                       {lost: 300},
		{Loss: 1}:                         {lost: sent},
		{Duplicate: 0.2}:                  {doubled: 200},
		{Reorder: 0.2}:                    {late: 200},
	} {
		synctest.Test(t, func(t *testing.T) {
			reactortest.Inject(t, faults)
			from, to := listenPacket(t, "127.0.0.1:0"), listenPacket(t, "127.0.0.1:0")
			for i := range sent {
				_, err := from.WriteTo([]byte(strconv.Itoa(i)), to.LocalAddr())
				require.NoError(t, err)
				time.Sleep(time.Millisecond)
			}
			got, seen, newest := outcome{lost: sent}, map[int]bool{}, 0
			readNumbers(t, to, func(number int) {
				if seen[number] {
					got.doubled++
				} else {
					got.lost--
				}
				if number < newest {
					got.late++
				}
				seen[number], newest = true, max(newest, number)
			})
			assert.InDelta(t, want.lost, got.lost, float64(want.lost)/5)
			assert.InDelta(t, want.doubled, got.doubled, float64(want.doubled)/5)
			assert.InDelta(t, want.late, got.late, float64(want.late)/5)
		})
	}
}

func TestSeedGivesTheSameDatagramsEveryTime(t *testing.T) {
	play := func(seed uint64) (log []string) {
		synctest.Test(t, func(t *testing.T) {
			reactortest.Inject(t, reactortest.Faults{Seed: seed, Loss: 0.3, Duplicate: 0.2, Reorder: 0.2, ShortWrites: 0.3, MaxDelay: time.Millisecond})
			l, start := reactortest.New(t), time.Now()
			count := 0
			server, err := udp.Listen(l, "udp", "127.0.0.1:9000", func(c *udp.Conn, p udp.Packet) {
				count++
				_, _ = c.WriteTo(fmt.Append(p.Data, count), p.From)
			})
			require.NoError(t, err)
			go l.Run(t.Context()) //nolint:errcheck // The test's end stops it.
			clients := []net.PacketConn{listenPacket(t, ":0"), listenPacket(t, ":0")}
			logs := make(chan []string)
			for i, c := range clients {
				go func() {
					for n := range 10 {
						_, _ = c.WriteTo([]byte(strconv.Itoa(n)), server.LocalAddr())
					}
					var own []string
					readNumbers(t, c, func(number int) { own = append(own, fmt.Sprint(i, time.Since(start), number)) })
					logs <- own
				}()
			}
			log = append(<-logs, <-logs...)
		})
		slices.Sort(log)
		return log
	}
	first := play(1)
	require.NotEmpty(t, first)
	for range 100 {
		require.Equal(t, first, play(1))
	}
	assert.NotEqual(t, first, play(2))
}

func TestDatagramsThatNobodyCanTakeAreDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		from, full, unreachable := listenPacket(t, ":0"), listenPacket(t, "127.0.0.1:0"), listenPacket(t, "10.0.0.1:0")
		reactortest.Blackhole(t, "10.0.0.1")
		data := make([]byte, 32<<10)
		for range 300 {
			_, _ = from.WriteTo(data, full.LocalAddr())
			_, _ = from.WriteTo(data, unreachable.LocalAddr())
		}
		for c, want := range map[net.PacketConn]int{full: 255, unreachable: 0} {
			require.NoError(t, c.SetReadDeadline(time.Now().Add(time.Second)))
			got := -1
			for err := error(nil); err == nil; got++ {
				_, _, err = c.ReadFrom(data)
			}
			assert.Equal(t, want, got)
		}
	})
}
